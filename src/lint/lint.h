#pragma once

#include "finding/rewrites.h"
#include "model/eager.h"
#include "rule/rule.h"
#include "worker/model_file.h"

namespace opcliff {

/// One place where a model meets a rule.
struct Hit {
  const Rule* rule = nullptr;
  /// In the order of the pattern's steps.
  std::vector<Site> sites;
  /// The type of the tensor that the first condition is about.
  std::string type;
  /// What the fault needs that cannot be seen without running the model.
  std::vector<std::string> provided;
  bool only_decomposed = false, only_when_larger = false;
  /// What it needs of values; and whether the example inputs give them. Nothing if there are none.
  std::vector<std::string> values;
  std::optional<bool> has_values;

  /// It needs something that lint cannot see.
  bool is_caution() const { return !rule->only_with.empty() || (!values.empty() && !has_values); }
};

/// Matches the model as it is and decomposed; at its own sizes, and at the largest that it allows.
/// Runs it on its example inputs if a rule is about values.
std::vector<Hit> lint(ModelFile& file, const std::vector<Rule>& rules, const EagerRuns& eager);

struct Fixes {
  /// Each rewrite that was made, and where.
  std::vector<std::pair<const Rewrite*, Site>> made;
  /// The places of the outputs that the caller must now change back.
  std::set<size_t> changed_outputs;
  bool decomposed = false;
};

/// Rewrites the model in `file` around each match that a rule has a fix for.
Fixes fix(ModelFile& file, const std::vector<Rule>& rules);

}  // namespace opcliff
