#pragma once

#include "model/handover.h"

// The verdict on a whole model and one backend, from runs of the user's calls, at other sizes and
// in a second call, and from what is known of the graph that stands for the model.

namespace opcliff {

struct Parity {
  Result result;
  /// If that is a failure: the graph, called in the way that gave it; and what was run, if that was
  /// not this graph alone.
  std::optional<Model> failing;
  std::optional<Case> itself;
  /// What those gave, if `result` is that of a converted file.
  std::optional<Result> of_failing;
};

Parity check_parity(const StudiedModel& subject, const Demands& demands, const Intake& intake);

}  // namespace opcliff
