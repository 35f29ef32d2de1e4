#include "run/second_opinion.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "graph/sweep.h"
#include "oracle/echo.h"
#include "run/free_choices.h"

namespace opcliff {
namespace {

/// The result on other values, as that of the case itself.
Result in_place_of(const Result& own, Result other, OtherValues values, std::string message) {
  other.message = std::move(message);
  other.other_values.insert(other.other_values.begin(), values);
  other.packed = own.packed;
  other.integer_kernels = own.integer_kernels;
  other.rate = own.rate;
  other.milliseconds = own.milliseconds;
  other.differences = own.differences;
  return other;
}

/// The case's own result, with the reason why that is no pass. Nothing if it is a fault anyway.
std::optional<Result> in_doubt(Result own, std::string_view found) {
  if (is_fault(own.verdict)) return std::nullopt;
  own.verdict = Verdict::inconclusive;
  own.message = fmt::format(
      "16-bit rounding may hide a fault that shows {}; check the float32 program", found);
  return own;
}

/// A fault of the float32 program counts only if the 16-bit results hold the same error. An
/// exception says nothing, since a backend need not have float32.
std::optional<Result> after_float32(const Prepared& prepared, const Attempt& first,
                                    const Prepared& wide, Attempt second) {
  const Verdict verdict = second.result.verdict;
  const std::string found =
      fmt::format("{}, {}", describe(OtherValues::float32), second.result.message);
  const std::optional<Mismatch>& mismatch = second.result.mismatch;
  // Without a sweep, every float32 sample has the values of the case's first.
  const auto sample = static_cast<size_t>(
      is_symbolic(*wide.task.c)
          ? std::ranges::find(wide.draws, second.result.sample) - wide.draws.begin()
          : 0);
  if (!mismatch || mismatch->bad == 0 ||
      second.outputs.at(sample).size() != first.outputs.at(sample).size()) {
    const bool died = verdict == Verdict::crash || verdict == Verdict::hang;
    return died ? in_doubt(first.result, found) : std::nullopt;
  }
  const auto output = static_cast<size_t>(mismatch->output);
  const Echo echo =
      find_echo(first.outputs[sample][output], prepared.evaluations.at(sample).outputs[output],
                second.outputs[sample][output], wide.evaluations.at(sample).outputs[output]);
  if (echo == Echo::present) {
    second.result.verdict = Verdict::wrong;
    return in_place_of(
        first.result, std::move(second.result), OtherValues::float32,
        fmt::format("not rounding: {}; the 16-bit result holds the same error", found));
  }
  if (echo == Echo::absent || verdict != Verdict::wrong) return std::nullopt;
  return in_doubt(first.result, found);
}

/// Whether the backend failed outright. An `error` at the compare stage comes from
/// --no-allow-all-zero-output, which is about the case's own values only.
bool is_failure(const Result& result) {
  if (result.verdict == Verdict::error) return result.stage != Stage::compare;
  return result.verdict == Verdict::wrong || is_death(result.verdict);
}

/// Nothing if these values change nothing.
std::optional<Result> try_values(const Executor& executor, const Prepared& prepared,
                                 const Attempt& first, OtherValues values) {
  const Task& task = prepared.task;
  // A file has its own weights, steps and dtypes.
  const bool same_program = values == OtherValues::normal || values == OtherValues::positive;
  if (task.artifact && !same_program) return std::nullopt;
  const uint64_t seed = executor.settings().seed;
  const auto evaluate = [&](const Case& c) {
    EagerRun run = executor.evaluate(
        {c, task.backend->python, prepared.rules.precision, executor.budget(task.seconds)},
        make_inputs(c, seed, 0), false);
    return run.rejection ? std::nullopt : std::optional(std::move(run.evaluation));
  };
  auto revalued =
      with_values(values, *task.c, prepared.evaluations[0], prepared.rules, seed, evaluate);
  if (!revalued) return std::nullopt;
  Prepared again = prepare(executor,
                           {.c = std::make_shared<const Case>(std::move(*revalued)),
                            .backend = task.backend,
                            .seconds = task.seconds,
                            .run_seconds = task.run_seconds,
                            .unquantised = task.unquantised,
                            .artifact = task.artifact},
                           0);
  if (again.rejection) return std::nullopt;
  // A kernel that works in another basis, as Winograd's does, is off by a fraction; a lost or
  // misplaced term is off by a whole number.
  if (values == OtherValues::exact) again.rules.tolerance = Tolerance{0, 0.5};
  bool fresh = false;
  Attempt second = attempt(executor, again, fresh);
  if (task.backend->runs_kernels && allow_free_choices(executor, again, second.result))
    return std::nullopt;
  if (second.result.verdict == Verdict::out_of_memory && !std::exchange(fresh, true)) {
    second = attempt(executor, again, fresh);
  }
  if (values == OtherValues::float32)
    return after_float32(prepared, first, again, std::move(second));

  // A backend need not take integers as inputs, or give them as outputs.
  if (values == OtherValues::layerwise && !was_compared(second.result.verdict)) return std::nullopt;

  // Values that are to give the verdict get the second opinions that the case's own would.
  const bool decides = first.powerless && values != OtherValues::exact &&
                       values != OtherValues::frozen && was_compared(second.result.verdict);
  Result other =
      decides ? reconsider(executor, again, std::move(second)) : std::move(second.result);
  if (!decides && !is_failure(other)) return std::nullopt;
  std::string message = fmt::format("{}, {}", describe(values), other.message);
  if (other.verdict == Verdict::pass) {
    message =
        fmt::format("also judged {}, as its own values gave the check no power", describe(values));
  } else if (other.verdict == Verdict::wrong &&
             (first.result.verdict == Verdict::imprecise || values == OtherValues::exact)) {
    message.insert(0, "not rounding: ");
  }
  return in_place_of(first.result, std::move(other), values, std::move(message));
}

}  // namespace

Result reconsider(const Executor& executor, const Prepared& prepared, Attempt first) {
  const Verdict verdict = first.result.verdict;
  const bool settled = is_fault(verdict) && verdict != Verdict::imprecise;
  if (settled || prepared.task.baseline != nullptr || executor.settings().tolerance) {
    first.worth_trying.clear();
  }
  std::optional<Result> worst;
  for (const OtherValues values : first.worth_trying) {
    // Once new values have given a verdict, further ones add nothing. The float32 and frozen runs
    // keep the case's own values, so they can still show a fault of those.
    if (worst && !worst->other_values.empty() && values != OtherValues::float32 &&
        values != OtherValues::frozen)
      continue;
    auto result = try_values(executor, prepared, first, values);
    if (result && is_failure(*result)) return std::move(*result);
    if (result && (!worst || result->verdict < worst->verdict)) worst = std::move(result);
  }
  return std::move(worst).value_or(std::move(first.result));
}

}  // namespace opcliff
