#pragma once

#include "oracle/other_values.h"
#include "run/prepared.h"

namespace opcliff {

/// The verdict on one run of one case, before it is confirmed or tried on other values.
struct Attempt {
  Result result;
  /// See Judgement.
  bool powerless = false;
  std::vector<OtherValues> worth_trying;
  /// What the backend gave for each sample.
  std::vector<std::vector<Tensor>> outputs;
};

/// How an execution ended, if that left nothing to compare.
std::optional<Outcome> early_end(const Execution& execution);
void make_wrong(Result& result, Mismatch mismatch);

/// A write outside a tensor; or else one to an input that should have been left alone.
std::optional<Mismatch> stray_write(const Case& c, const Execution& execution);
void demote_if_off_device(Result& result);

/// The verdict on an execution of the prepared case.
Attempt assess(const Executor& executor, const Prepared& prepared, const Execution& execution,
               const Execution* baseline = nullptr);

/// Whether the task gets a worker to itself, so that no other case dies of what it has done.
bool is_quarantined(const Executor& executor, const Task& task);

/// Runs the case by itself, once. Afterwards, `fresh` says whether the worker really was.
Attempt attempt(const Executor& executor, const Prepared& prepared, bool& fresh);

}  // namespace opcliff
