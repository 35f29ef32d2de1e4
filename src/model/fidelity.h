#pragma once

#include "model/eager.h"
#include "worker/model_file.h"

// The oracle and the reduction work on a graph, which has been through torch.export and then
// through opcliff's own copying. To tell a fault of the export from a backend's, that graph is run
// in eager mode, against recorded calls of the user's module.

namespace opcliff {

struct Fidelity {
  /// Set if torch.export has changed what the module computes.
  std::optional<Judgement> export_fault;
  /// What a backend's `pass` would not cover, each with what to change.
  std::vector<std::string> uncompared;
};

/// `model` is the form that the calls were recorded for, with its sweep. `of_module` is missing if
/// the user gave an exported program. `of_program` is asked for only if it is needed to tell a
/// fault of the export from one of opcliff's copy.
Fidelity check_fidelity(const Model& model, const std::optional<Recording>& of_module,
                        const std::function<std::optional<Recording>()>& of_program,
                        const EagerRuns& eager);

}  // namespace opcliff
