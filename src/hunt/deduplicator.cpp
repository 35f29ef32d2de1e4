#include "hunt/deduplicator.h"

#include <algorithm>
#include <utility>

#include "hunt/tracing.h"
#include "result/symptoms.h"

namespace opcliff {
namespace {

bool is_case_of(const Bucket& bucket, const Failure& failure) {
  const auto tried = failure.fails_in_part.find(bucket.number);
  if (tried != failure.fails_in_part.end() && !tried->second &&
      failure.graph.steps.size() > bucket.fault.reduced.steps.size())
    return false;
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

std::string operators_of(const Failure& failure) {
  std::string text;
  for (const Step& step : failure.graph.steps) text += step.op + " ";
  return text;
}

/// More failures of one subject are mostly the same fault again, if they also fail in one way.
std::string lead_of(const Failure& failure) {
  const auto& mismatch = failure.result.mismatch;
  const bool of_memory = mismatch && mismatch->kind == Mismatch::Kind::aliasing;
  return failure.subject + " " + std::string(name(failure.result.verdict)) +
         (of_memory ? " aliasing" : "");
}

bool is_in_doubt(const Bucket& bucket, const Failure& failure) {
  return failure.graph.steps.size() > bucket.fault.reduced.steps.size() &&
         !failure.fails_in_part.contains(bucket.number) &&
         !bucket.vouched.contains(operators_of(failure)) &&
         can_be_tried_in_part(bucket.fault, failure);
}

bool takes_in(Bucket& bucket, Failure& failure) {
  if (!is_case_of(bucket, failure)) return false;
  bucket.reduced.cases += failure.cases;
  note_operator(bucket, failure);
  if (is_in_doubt(bucket, failure)) {
    bucket.doubted.push_back(std::move(failure));
  } else if (!bucket.fault.is_bounded() && !bucket.is_shipped()) {
    bucket.on_trust.push_back(std::move(failure));
  }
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

std::optional<Failure> Deduplicator::take_failure(int most_level) {
  auto best = waiting_.end();
  std::pair<int, int64_t> least;
  for (auto failure = waiting_.begin(); failure != waiting_.end(); ++failure) {
    const bool taken = std::ranges::any_of(in_hand_, [&](const auto& other) {
      // All indices that overflow end alike.
      return other.first == failure->family ||
             (failure->result.verdict == Verdict::crash && !is_giant(*failure->c) &&
              same_symptom(other.second, failure->result));
    });
    int level = urgency(failure->result, *failure->c);
    if (!failure->shipped.empty()) level = failure->needs_no_reduction() ? kAtOnce : kLeastUrgent;
    if (taken || level > most_level) continue;
    // A chain mostly fails through one operator, whose own case is quicker to explain.
    const int chained = std::min(static_cast<int>(failure->graph.steps.size()) - 1, 2);
    const std::pair cost(
        2 * followed_[lead_of(*failure)] + followed_[failure->family] / 2 + chained + 2 * level,
        input_bytes(*failure->c));
    if (best == waiting_.end() || cost < least) std::tie(best, least) = std::pair(failure, cost);
  }
  if (best == waiting_.end()) return std::nullopt;
  Failure failure = std::move(*best);
  waiting_.erase(best);
  ++followed_[lead_of(failure)];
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

std::optional<Deduplicator::Doubt> Deduplicator::take_doubt() {
  for (Bucket& bucket : buckets_) {
    while (!bucket.doubted.empty()) {
      Failure failure = std::move(bucket.doubted.front());
      bucket.doubted.pop_front();
      bucket.reduced.cases -= failure.cases;
      if (is_in_doubt(bucket, failure))
        return Doubt{bucket.number, bucket.fault, std::move(failure)};
      add(std::move(failure));
    }
  }
  return std::nullopt;
}

void Deduplicator::settle_doubt(Doubt doubt, bool fails_in_part) {
  const auto bucket = std::ranges::find(buckets_, doubt.number, &Bucket::number);
  if (bucket != buckets_.end() && fails_in_part)
    bucket->vouched.insert(operators_of(doubt.failure));
  doubt.failure.fails_in_part[doubt.number] = fails_in_part;
  // The rule of a shipped fault knows no more than a finding does.
  if (bucket != buckets_.end() && !fails_in_part &&
      bucket->reduced.shipped == doubt.failure.shipped)
    doubt.failure.shipped.clear();
  add(std::move(doubt.failure));
}

Bucket* Deduplicator::take_bucket(Wanted wanted) {
  const bool nearest = wanted == Wanted::nearest || wanted == Wanted::nearest_new;
  const auto cost = [&](const Bucket& bucket) {
    return std::tuple(bucket.is_shipped(), bucket.fault.is_bounded() != nearest,
                      input_bytes(bucket.fault.reduced) > 1 << 23,
                      urgency(bucket.fault.result, bucket.fault.reduced), -bucket.reduced.cases);
  };
  const auto is_wanted = [&](const Bucket& bucket) {
    // An accepted fault is studied only to tell whether what it has taken on trust, or a new
    // finding of the same operators, is its own.
    const auto is_its_like = [&](const Bucket& other) {
      return !other.accepted && operators_of(other.reduced) == operators_of(bucket.reduced);
    };
    if (bucket.accepted &&
        (nearest || (bucket.on_trust.empty() && std::ranges::none_of(buckets_, is_its_like))))
      return false;
    if (wanted == Wanted::nearest || wanted == Wanted::anything) return true;
    return !bucket.is_shipped() &&
           (nearest || (!bucket.fault.is_bounded() &&
                        urgency(bucket.fault.result, bucket.fault.reduced) < kLeastUrgent));
  };
  Bucket* best = nullptr;
  for (Bucket& bucket : buckets_) {
    if (!bucket.explainer || bucket.busy || !is_wanted(bucket)) continue;
    if (best == nullptr || cost(bucket) < cost(*best)) best = &bucket;
  }
  if (best != nullptr) best->busy = true;
  return best;
}

double Deduplicator::finished_share(bool with_shipped) const {
  double all = 0;
  double finished = 0;
  for (const Bucket& bucket : buckets_) {
    if (bucket.accepted || (bucket.is_shipped() && !with_shipped)) continue;
    all += 1;
    finished += bucket.explainer ? 0 : 1;
  }
  return all > 0 ? finished / all : 1;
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
    for (const Failure& failure : bucket.doubted) waiting.push_back(&failure);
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
  return absorb_findings(bucket);
}

std::vector<size_t> Deduplicator::absorb_findings(Bucket& bucket) {
  if (!bucket.fault.is_bounded()) return {};
  std::vector<size_t> merged;
  std::vector<Failure> loose;
  buckets_.remove_if([&](Bucket& other) {
    if (&other == &bucket || other.busy || other.accepted || !is_case_of(bucket, other.reduced) ||
        is_in_doubt(bucket, other.reduced))
      return false;
    note_operator(bucket, other.reduced);
    if (other.fault.is_bounded()) bucket.also_in.merge(other.also_in);
    merged.push_back(other.number);
    bucket.reduced.cases += other.reduced.cases;
    std::ranges::move(other.on_trust, std::back_inserter(loose));
    std::ranges::move(other.doubted, std::back_inserter(loose));
    return true;
  });
  for (Failure& failure : loose) {
    bucket.reduced.cases -= failure.cases;
    add(std::move(failure));
  }
  return merged;
}

}  // namespace opcliff
