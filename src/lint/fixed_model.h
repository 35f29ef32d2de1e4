#pragma once

#include "lint/lint.h"
#include "session/session.h"

namespace opcliff {

struct FixedModel {
  Fixes fixes;
  /// The matches that it still has.
  std::vector<Hit> left;
};

/// Applies the rules' workarounds to the model in `file`, whose inputs are in the files `inputs`.
/// The result is written to `path` only once it equals the old model in eager mode. Throws Error.
FixedModel write_fixed(Session& session, ModelFile& file, const std::vector<std::string>& inputs,
                       const std::vector<Rule>& rules, const fs::path& path);

}  // namespace opcliff
