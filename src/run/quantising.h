#pragma once

#include "run/executor.h"
#include "run/runner.h"

// An int8 backend's own quantiser rewrites a case first, as operators that quantise and dequantise
// around the case's own. From there on that is the case: the reference runs it, the backend lowers
// it to integer kernels, and the oracle judges it. Searches keep to the float case, and each of its
// variants is quantised afresh.
namespace opcliff {

/// The message of a task that is `only_quantised`, if there was nothing to quantise.
inline constexpr const char* kLeftInFloats = "its quantiser leaves all of it in floats";

/// Whether its backend is int8, and its case is not quantised already.
bool is_to_be_quantised(const Task& task);

/// The outcome of a task that is past what opcliff quantises.
std::optional<Outcome> limit_on_quantising(const Task& task);

/// If it is to be, makes the task's case the quantised one. Gives the task's outcome if that cannot
/// be done.
std::optional<Outcome> quantise(const Executor& executor, Task& task);

/// The quantised case is the reference, so a quantiser that has changed the dtype, the rank or the
/// number of the outputs would pass. Gives the outcome for one that has.
std::optional<Outcome> change_of_types(const Evaluation& floats, const Evaluation& quantised);

}  // namespace opcliff
