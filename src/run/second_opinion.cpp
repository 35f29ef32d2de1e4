#include "run/second_opinion.h"

#include <fmt/format.h>

#include <algorithm>

#include "oracle/echo.h"

namespace opcliff {
namespace {

/// The result on other values, as that of the case itself.
Result in_place_of(const Result& own, Result other, OtherValues values, std::string message) {
  other.message = std::move(message);
  other.other_values = values;
  other.packed = own.packed;
  other.rate = own.rate;
  other.milliseconds = own.milliseconds;
  other.differences = own.differences;
  return other;
}

/// A fault of the float32 program counts only if the 16-bit results hold the same error.
std::optional<Result> after_float32(const Prepared& prepared, const Attempt& first,
                                    const Prepared& wide, Attempt second) {
  const std::optional<Mismatch>& mismatch = second.result.mismatch;
  if (!mismatch || mismatch->bad == 0 || second.outputs.size() != first.outputs.size())
    return std::nullopt;
  const auto output = static_cast<size_t>(mismatch->output);
  const Echo echo = find_echo(first.outputs[output], prepared.evaluations[0].outputs[output],
                              second.outputs[output], wide.evaluations[0].outputs[output]);
  const std::string found =
      fmt::format("{}, {}", describe(OtherValues::float32), second.result.message);
  if (echo == Echo::present) {
    second.result.verdict = Verdict::wrong;
    return in_place_of(
        first.result, std::move(second.result), OtherValues::float32,
        fmt::format("not rounding: {}; the 16-bit result holds the same error", found));
  }
  if (echo == Echo::absent || second.result.verdict != Verdict::wrong ||
      is_fault(first.result.verdict)) {
    return std::nullopt;
  }
  Result result = first.result;
  result.verdict = Verdict::inconclusive;
  result.message = fmt::format(
      "16-bit rounding may hide a fault that shows {}; check the float32 program", found);
  return result;
}

/// Nothing if these values change nothing.
std::optional<Result> try_values(const Executor& executor, const Prepared& prepared,
                                 const Attempt& first, OtherValues values) {
  const Task& task = prepared.task;
  auto other = with_values(values, *task.c, prepared.evaluations[0], prepared.rules,
                           executor.settings().seed);
  if (!other) return std::nullopt;
  Prepared again = executor.prepare({.c = std::make_shared<const Case>(std::move(*other)),
                                     .backend = task.backend,
                                     .seconds = task.seconds},
                                    0);
  if (again.rejection) return std::nullopt;
  // A kernel that works in another basis, as Winograd's does, is off by a fraction; a lost or
  // misplaced term is off by a whole number.
  if (values == OtherValues::exact) again.rules.tolerance = Tolerance{0, 0.5};
  bool fresh = false;
  Attempt second = attempt(executor, again, fresh);
  const Verdict verdict = second.result.verdict;
  if (values == OtherValues::float32)
    return after_float32(prepared, first, again, std::move(second));

  const std::string found = fmt::format("{}, {}", describe(values), second.result.message);
  if (verdict == Verdict::wrong || verdict == Verdict::crash) {
    const bool differs = first.result.verdict == Verdict::imprecise || values == OtherValues::exact;
    return in_place_of(first.result, std::move(second.result), values,
                       differs ? "not rounding: " + found : found);
  }
  if (!first.powerless || !was_compared(verdict) || values == OtherValues::exact)
    return std::nullopt;
  std::string message =
      verdict == Verdict::pass
          ? fmt::format("also judged {}, as its own values gave the check no power",
                        describe(values))
          : found;
  return in_place_of(first.result, std::move(second.result), values, std::move(message));
}

}  // namespace

Result reconsider(const Executor& executor, const Prepared& prepared, Attempt first) {
  const Verdict verdict = first.result.verdict;
  const bool settled = is_fault(verdict) && verdict != Verdict::imprecise;
  if (settled || prepared.task.baseline != nullptr || executor.settings().tolerance) {
    first.worth_trying.clear();
  }
  for (const OtherValues values : first.worth_trying) {
    if (auto result = try_values(executor, prepared, first, values)) return std::move(*result);
  }
  return std::move(first.result);
}

}  // namespace opcliff
