#include "hunt/deduplicator.h"

#include <algorithm>
#include <utility>

#include "result/symptoms.h"

namespace opcliff {
namespace {

bool is_case_of(const Bucket& bucket, const Failure& failure) {
  const bool same_rule = bucket.is_shipped() && bucket.reduced.shipped == failure.shipped;
  // Its conditions may never be looked for, so it takes nothing on trust.
  if (bucket.is_shipped() && !bucket.fault.is_bounded()) return same_rule;
  if (same_rule && !bucket.accepted) return true;
  return sameness(bucket.fault, failure) >= (bucket.accepted ? Sameness::same : Sameness::akin);
}

/// Notes the operator of a one-step case, if it is another than the fault's own.
void note_operator(Bucket& bucket, const Failure& failure) {
  if (failure.graph.steps.size() != 1) return;
  const std::string op = stem(failure.graph.steps[0]);
  const auto is_own = [&](const Step& step) { return stem(step) == op; };
  if (std::ranges::none_of(bucket.fault.reduced.steps, is_own)) bucket.also_in.insert(op);
}

bool takes_in(Bucket& bucket, Failure& failure) {
  if (!is_case_of(bucket, failure)) return false;
  bucket.reduced.cases += failure.cases;
  note_operator(bucket, failure);
  if (!bucket.fault.is_bounded() && !bucket.is_shipped())
    bucket.on_trust.push_back(std::move(failure));
  return true;
}

}  // namespace

bool Deduplicator::join(Failure& failure) {
  for (const bool bounded : {true, false}) {
    for (Bucket& bucket : buckets_) {
      if (bucket.fault.is_bounded() == bounded && takes_in(bucket, failure)) return true;
    }
  }
  return false;
}

void Deduplicator::add(Failure failure) {
  if (!join(failure)) waiting_.push_back(std::move(failure));
}

void Deduplicator::absorb_waiting(Bucket& bucket) {
  for (auto failure = waiting_.begin(); failure != waiting_.end();) {
    failure = takes_in(bucket, *failure) ? waiting_.erase(failure) : std::next(failure);
  }
}

std::optional<Failure> Deduplicator::take_failure(bool all) {
  auto best = waiting_.end();
  std::pair<int, int64_t> least;
  for (auto failure = waiting_.begin(); failure != waiting_.end(); ++failure) {
    const bool taken = std::ranges::any_of(in_hand_, [&](const auto& other) {
      return other.first == failure->family || (failure->result.verdict == Verdict::crash &&
                                                same_symptom(other.second, failure->result));
    });
    int level = urgency(failure->result, *failure->c);
    if (!failure->shipped.empty()) level = failure->needs_no_reduction() ? 0 : kLeastUrgent;
    if (taken || (level == kLeastUrgent && !all)) continue;
    // A chain mostly fails through one operator, whose own case is quicker to explain.
    const int chained = std::min(static_cast<int>(failure->graph.steps.size()) - 1, 2);
    const std::pair cost(
        2 * followed_[failure->subject] + followed_[failure->family] / 2 + chained + 2 * level,
        input_bytes(*failure->c));
    if (best == waiting_.end() || cost < least) std::tie(best, least) = std::pair(failure, cost);
  }
  if (best == waiting_.end()) return std::nullopt;
  Failure failure = std::move(*best);
  waiting_.erase(best);
  ++followed_[failure.subject];
  ++followed_[failure.family];
  in_hand_.emplace(failure.family, failure.result);
  return failure;
}

Bucket* Deduplicator::settle_failure(const Failure& failure, std::optional<Failure> reduced,
                                     Fault fault) {
  in_hand_.erase(in_hand_.find(failure.family));
  if (!reduced || join(*reduced)) return nullptr;
  Bucket& bucket = add_known(std::move(*reduced), std::move(fault));
  bucket.busy = true;
  return &bucket;
}

Bucket& Deduplicator::add_known(Failure reduced, Fault fault) {
  fault.narrowing = reduced.narrowing;
  Bucket& bucket = buckets_.emplace_back(Bucket{numbers_++, std::move(fault), std::move(reduced)});
  absorb_waiting(bucket);
  return bucket;
}

Bucket* Deduplicator::take_bucket(bool all) {
  Bucket* best = nullptr;
  const auto cost = [](const Bucket& bucket) {
    return std::tuple(bucket.is_shipped(), bucket.fault.is_bounded(),
                      input_bytes(bucket.fault.reduced) > 1 << 23,
                      urgency(bucket.fault.result, bucket.fault.reduced), -bucket.reduced.cases);
  };
  for (Bucket& bucket : buckets_) {
    // An accepted fault is studied only to tell whether what it has taken on trust is its own.
    if (!bucket.explainer || bucket.busy || (bucket.accepted && bucket.on_trust.empty()) ||
        (!all && (bucket.is_shipped() || bucket.fault.is_bounded() ||
                  urgency(bucket.fault.result, bucket.fault.reduced) == kLeastUrgent)))
      continue;
    if (best == nullptr || cost(bucket) < cost(*best)) best = &bucket;
  }
  if (best != nullptr) best->busy = true;
  return best;
}

std::vector<Pattern> Deduplicator::regions_to_avoid(const Failure& failure) const {
  std::vector<Pattern> regions;
  for (const Bucket& bucket : buckets_) {
    if (auto region = region_to_avoid(bucket.fault, failure)) regions.push_back(std::move(*region));
  }
  return regions;
}

std::vector<const Failure*> Deduplicator::unexplained() const {
  std::vector<const Failure*> waiting;
  for (const Failure& failure : waiting_) {
    if (!fails_to_convert(failure.result)) waiting.push_back(&failure);
  }
  for (const Bucket& bucket : buckets_) {
    if (!bucket.accepted) continue;
    for (const Failure& failure : bucket.on_trust) waiting.push_back(&failure);
  }
  return waiting;
}

std::vector<size_t> Deduplicator::revise(Bucket& bucket, Fault fault) {
  fault.narrowing = bucket.reduced.narrowing;
  bucket.fault = std::move(fault);
  if (!bucket.fault.is_bounded()) return {};
  if (!bucket.on_trust.empty()) bucket.also_in.clear();
  for (Failure& failure : std::exchange(bucket.on_trust, {})) {
    bucket.reduced.cases -= failure.cases;
    add(std::move(failure));
  }
  absorb_waiting(bucket);
  std::vector<size_t> merged;
  std::vector<Failure> loose;
  buckets_.remove_if([&](Bucket& other) {
    if (&other == &bucket || other.busy || other.accepted || !is_case_of(bucket, other.reduced))
      return false;
    note_operator(bucket, other.reduced);
    if (other.fault.is_bounded()) bucket.also_in.merge(other.also_in);
    merged.push_back(other.number);
    bucket.reduced.cases += other.reduced.cases;
    for (Failure& failure : other.on_trust) {
      bucket.reduced.cases -= failure.cases;
      loose.push_back(std::move(failure));
    }
    return true;
  });
  for (Failure& failure : loose) add(std::move(failure));
  return merged;
}

}  // namespace opcliff
