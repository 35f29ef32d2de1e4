#pragma once

#include "run/footprint.h"
#include "run/parts.h"

namespace opcliff {

/// A task, with its inputs and the reference's answer for each sample.
struct Prepared {
  /// Its gradients are chosen.
  Task task;
  /// Its place among the tasks of the run.
  size_t index = 0;
  Rules rules;
  /// A random case has one more of these than samples: the first again, to see that it varies.
  std::vector<Inputs> inputs;
  /// For each of those: the sample whose values it has, and how its upstream gradients lie.
  std::vector<int> draws;
  std::vector<Upstream> upstreams;
  /// How many samples are the case's own. Any more have other values or other upstream gradients,
  /// and only a `wrong` of theirs counts.
  size_t own_samples = 0;
  /// For each sample: the case that the oracle takes, which is one forward call.
  std::vector<std::shared_ptr<const Case>> unrolled;
  std::vector<std::unique_ptr<Reference>> references;
  std::vector<Evaluation> evaluations;
  /// Set if the reference rejected the case, or it was left out.
  std::optional<Rejection> rejection;
  Footprint footprint;
  /// Set for a giant case that is judged by parts. It has no references, and only a trace.
  std::shared_ptr<const PartCheck> parts;
};

/// Where the rules let float64 be narrowed, both sides get values that this leaves as they are.
Inputs inputs_under(const Rules& rules, const Case& c, uint64_t seed, int sample);

/// Hears what a large case will take, before any of it is taken.
using MakeRoom = std::function<void(const Footprint&)>;

/// Generates the inputs and runs the reference.
Prepared prepare(const Executor& executor, const Task& task, size_t index,
                 const MakeRoom& make_room = {});

}  // namespace opcliff
