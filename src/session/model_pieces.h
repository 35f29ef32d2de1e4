#pragma once

#include "session/session.h"

namespace opcliff {

struct ModelPieces {
  std::vector<Case> pieces;
  /// Of the whole model.
  int64_t steps = 0;
};

/// Loads a user's model, runs it to see the ranges of its values, and cuts it up. See `harvest`.
ModelPieces cut_model(Session& session, const std::string& path,
                      const std::vector<std::string>& inputs,
                      const std::vector<size_t>& lengths = {});

}  // namespace opcliff
