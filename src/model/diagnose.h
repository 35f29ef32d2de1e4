#pragma once

#include "explain/explain.h"
#include "worker/model_file.h"

namespace opcliff {

/// What is heard of a model's faults, as each is found.
struct Diagnosis {
  std::function<void(const Finding&)> found;
  /// The backend declines the operator at this site.
  std::function<void(const Site&, const Result&)> declined;
  /// Something about the search that the user should know.
  std::function<void(const std::string&)> note;
};

/// Cuts a failing model down to the steps at fault, and explains those. It then takes that fault
/// out of the model, wherever it is, and goes on with the rest. `result` is the model's own: a
/// fault, or `unsupported`. Throws Interrupted.
void diagnose(Runner& runner, const Model& model, const Backend& backend, const Result& result,
              const ExplainOptions& options, const Diagnosis& diagnosis);

/// The same for a failure of `itself`, which `model` is the graph of. If the graph does not fail
/// so, the module is explained whole.
void diagnose_through_graph(Runner& runner, const Model& model, const Case& itself,
                            const Backend& backend, const Result& result,
                            const ExplainOptions& options, const Diagnosis& diagnosis);

/// Fills in where the finding's steps are in the model.
void add_sites(Finding& finding, const Model& model);

}  // namespace opcliff
