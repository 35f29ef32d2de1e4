#include <algorithm>

#include "graph/libraries.h"
#include "graph/regions.h"
#include "oracle/traits.h"
#include "run/blame.h"
#include "run/packing.h"

namespace opcliff {
namespace {

constexpr int64_t kLargestPackedTensor = 1 << 15;
constexpr size_t kMostPackedCalls = 64;
constexpr size_t kFirstPack = 32;
/// The least size of a pack on a backend whose errors name the outputs at fault. Below about this,
/// the fixed cost of each conversion outweighs converting a pack again after an error.
constexpr size_t kListedPack = 16;
constexpr size_t kTimingsKept = 16;

/// Breaks grow rarer as suspects become known, so those of long ago count for less.
constexpr size_t kCasesRemembered = 512;

std::vector<const Call*> calls_of(const Prepared& prepared) {
  std::vector<const Call*> calls;
  for (const auto& [step_name, step] : prepared.evaluations[0].steps) {
    for (const Call& call : step.calls) calls.push_back(&call);
  }
  return calls;
}

std::string with_dtypes(const Call& call) {
  std::string text = call.op + "(";
  for (const TensorType& type : call.operands) text += name(type.dtype);
  return text;
}

/// The operators of a case, with the dtypes that they take.
std::string signature(const Prepared& prepared) {
  std::string text;
  for (const Call* call : calls_of(prepared)) text += with_dtypes(*call);
  return text;
}

}  // namespace

bool is_packable(const Prepared& prepared) {
  if (prepared.rejection || !prepared.task.may_be_packed() || prepared.task.baseline != nullptr ||
      prepared.task.artifact || samples_of(*prepared.task.c) > 1) {
    return false;
  }
  // A pack is one call, with no mode of its own, and tries every layout of upstream gradients.
  const Case& c = *prepared.task.c;
  if (!c.later_calls.empty() || c.autocast || c.original || has_regions(c) ||
      (c.backward && c.backward->upstream != Upstream::each) ||
      std::ranges::any_of(c.inputs, &Input::number)) {
    return false;
  }
  // Alone, a case of constants is a graph with no input, which converters fold in their own way.
  const auto is_weight = [](const Input& input) { return input.spec.constant; };
  if (std::ranges::all_of(prepared.task.c->inputs, is_weight)) return false;
  const Evaluation& eager = prepared.evaluations[0];
  const auto small = [](const TensorType& type) {
    return numel(type.shape) <= kLargestPackedTensor;
  };
  size_t calls = 0;
  for (const auto& [name, step] : eager.steps) {
    calls += step.calls.size();
    for (const Call& call : step.calls) {
      if (call.random || has_data_dependent_shape(call) ||
          !std::ranges::all_of(call.operands, small) || !std::ranges::all_of(call.results, small)) {
        return false;
      }
    }
  }
  return calls <= kMostPackedCalls && eager.mutated.empty() && !eager.outputs.empty() &&
         !eager.widened && input_bytes(*prepared.task.c) <= 64 * kLargestPackedTensor;
}

bool may_share_a_pack(const Case& a, const Case& b) {
  return a.backward.has_value() == b.backward.has_value() && imports_of(a) == imports_of(b) &&
         a.compare_strides == b.compare_strides;
}

size_t PackingRecord::next_size(size_t limit) const {
  const std::scoped_lock lock(mutex_);
  const size_t between_breaks = breaks_ == 0 ? limit : (cases_ + kFirstPack) / (2 * breaks_);
  return std::clamp<size_t>(std::min(std::max(kFirstPack, 8 * largest_), between_breaks),
                            std::min(smallest_, limit), limit);
}

Budget PackingRecord::budget(const Budget& one_case, size_t size) const {
  const std::scoped_lock lock(mutex_);
  Budget budget = one_case;
  budget.run_seconds = std::clamp(one_case.seconds / 8, 0.25, 5.0);
  budget.seconds = std::min(one_case.seconds, std::max(one_case.seconds / 3, 2.0));
  if (timings_.empty()) return budget;
  // From each earlier pack: its own time, or more in proportion if this one is larger.
  std::vector<double> builds;
  double run = 0;
  for (const Timing& timing : timings_) {
    const double scale =
        std::max(1.0, static_cast<double>(size) / static_cast<double>(timing.size));
    builds.push_back(scale * timing.build_seconds);
    run = std::max(run, scale * timing.run_seconds);
  }
  std::ranges::sort(builds);
  budget.run_seconds = std::min(one_case.seconds, budget.run_seconds + 4 * run);
  budget.seconds =
      std::max(one_case.seconds / 8, 4 * builds[builds.size() / 2]) + budget.run_seconds;
  return budget;
}

void PackingRecord::note_success(std::span<const Prepared* const> cases,
                                 const Execution& execution) {
  const std::scoped_lock lock(mutex_);
  const size_t size = cases.size();
  for (const Prepared* prepared : cases) note_taken(*prepared);
  largest_ = std::max(largest_, size);
  cases_ += size;
  if (cases_ > kCasesRemembered && breaks_ > 1) {
    cases_ /= 2;
    breaks_ /= 2;
  }
  if (timings_.size() == kTimingsKept) timings_.erase(timings_.begin());
  timings_.push_back({size, execution.build_seconds, execution.run_seconds});
}

void PackingRecord::note_needless_failure() {
  const std::scoped_lock lock(mutex_);
  ++breaks_;
}

void PackingRecord::note_alone(const Prepared& prepared, const Outcome& outcome) {
  const std::string key = signature(prepared);
  const Verdict verdict = outcome.verdict;
  const std::scoped_lock lock(mutex_);
  ++cases_;
  if (was_compared(verdict) || verdict == Verdict::inconclusive || verdict == Verdict::converted ||
      verdict == Verdict::skipped) {
    suspects_.erase(key);
    if (verdict != Verdict::skipped) note_taken(prepared);
    return;
  }
  if (!has_shunned_call(prepared) && !suspects_.contains(key)) ++breaks_;
  suspects_.insert(key);
  // A death names no operator, and costs a worker for each split of a pack.
  if (verdict != Verdict::unsupported && !is_death(verdict)) return;
  for (const Call* call : calls_of(prepared)) {
    if (!is_death(verdict) && !names_operator(outcome.message, call->op)) continue;
    for (const std::string& each : {call->op, with_dtypes(*call)}) {
      if (!taken_.contains(each)) shunned_.insert(each);
    }
  }
}

void PackingRecord::note_taken(const Prepared& prepared) {
  for (const Call* call : calls_of(prepared)) {
    for (const std::string& each : {call->op, with_dtypes(*call)}) {
      shunned_.erase(each);
      taken_.insert(each);
    }
  }
}

bool PackingRecord::has_shunned_call(const Prepared& prepared) const {
  return std::ranges::any_of(calls_of(prepared), [&](const Call* call) {
    return shunned_.contains(call->op) || shunned_.contains(with_dtypes(*call));
  });
}

void PackingRecord::note_listing() {
  const std::scoped_lock lock(mutex_);
  smallest_ = kListedPack;
}

bool PackingRecord::is_suspect(const Prepared& prepared) const {
  const std::string key = signature(prepared);
  const std::scoped_lock lock(mutex_);
  return suspects_.contains(key) || has_shunned_call(prepared);
}

}  // namespace opcliff
