#include "hunt/hunt.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "graph/sweep.h"
#include "process/interrupt.h"
#include "run/quantising.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// While there are failures, this share of the time goes to explaining them.
constexpr double kExplainingShare = 0.5;
/// Causes, workarounds and the least urgent failures get time only while explaining has had less
/// than this share of it.
constexpr double kLeisureShare = 0.1;
/// The last part of the budget, in which any explaining comes before searching.
constexpr double kClosingShare = 0.12;
constexpr double kSecondsForAStage = 90;
/// With less time left than this, no explanation would get past its reduction.
constexpr double kSecondsToBegin = 3;
/// Of the time for explaining, this much goes to finding conditions however many failures are
/// waiting, since a fault's conditions let its later cases be recognised without reducing them.
constexpr double kConditionsShare = 0.25;
/// Saving a finding runs its script.
constexpr double kSecondsToSave = 5;
constexpr int64_t kLargeBytes = 1 << 23;

/// Runs `work` without the lock, and has it again afterwards, whatever happens.
template <class Work>
auto unlocked(std::unique_lock<std::mutex>& lock, Work work) {
  struct Relock {
    std::unique_lock<std::mutex>& lock;
    ~Relock() { lock.lock(); }
  };
  lock.unlock();
  const Relock relock{lock};
  return work();
}

/// What torch.export rejects never reaches the backend.
bool is_worth_explaining(const Result& result) {
  const Verdict verdict = result.verdict;
  if (verdict == Verdict::error) return result.stage > Stage::exporting;
  return verdict == Verdict::wrong || verdict == Verdict::crash || verdict == Verdict::hang;
}

bool runs_alone(const DrawnCase& drawn) {
  return is_symbolic(*drawn.c) || drawn.is_random_program || input_bytes(*drawn.c) >= 1 << 18;
}

}  // namespace

Hunt::Hunt(Runner& runner, const Backend& backend, const Territory& territory, uint64_t seed,
           OpInfo* opinfo, HuntHooks hooks, std::vector<ShippedFault> shipped)
    : jobs_(runner.jobs()),
      runner_(runner),
      backend_(backend),
      schedule_(schedule_for(territory, seed, backend)),
      generator_(runner_, backend, territory, opinfo),
      shipped_(runner_, backend, std::move(shipped)),
      hooks_(std::move(hooks)) {}

template <class Work>
auto Hunt::keeping(const Failure& failure, Work work) {
  try {
    return work();
  } catch (const Interrupted&) {
    const std::scoped_lock lock(mutex_);
    cut_short_.push_back(failure);
    throw;
  }
}

std::vector<const Failure*> Hunt::unexplained() const {
  std::vector<const Failure*> all = deduplicator_.unexplained();
  for (const Failure& failure : cut_short_) all.push_back(&failure);
  return all;
}

Failure Hunt::examined(Failure failure) {
  failure = traced(runner_, backend_, std::move(failure));
  failure.shipped = shipped_.recognise(failure);
  return failure;
}

Bucket& Hunt::add_known(Fault fault) {
  Failure reduced = examined({std::make_shared<const Case>(fault.reduced), fault.result});
  reduced.cases = 0;
  return deduplicator_.add_known(std::move(reduced), std::move(fault));
}

size_t Hunt::resume(Fault fault) {
  Bucket& bucket = add_known(std::move(fault));
  if (bucket.fault.depth != Depth::complete)
    bucket.explainer = std::make_shared<Explainer>(runner_, backend_);
  return bucket.number;
}

void Hunt::accept(Fault fault) {
  accepted_.push_back(fault);
  Bucket& bucket = add_known(std::move(fault));
  bucket.accepted = true;
  if (!bucket.fault.is_bounded()) bucket.explainer = std::make_shared<Explainer>(runner_, backend_);
}

void Hunt::run(Clock::time_point deadline, int64_t most_cases) {
  deadline_ = deadline;
  budget_seconds_ = seconds_left();
  cases_to_draw_ = most_cases;
  std::vector<std::thread> threads;
  while (std::ssize(threads) < jobs_) threads.emplace_back([this] { work(); });
  for (std::thread& thread : threads) thread.join();
  for (OpenRounds* open : {&rounds_, &slow_rounds_}) {
    while (!open->rounds.empty()) close_round(*open);
  }
  if (exception_) std::rethrow_exception(exception_);
}

void Hunt::work() {
  Lock lock(mutex_);
  while (!exception_ && seconds_left() > 0) {
    const auto began = Clock::now();
    const double share = explain_seconds_ / std::max(explain_seconds_ + search_seconds_, 1e-3);
    const bool closing = seconds_left() < kClosingShare * budget_seconds_;
    // A piece of work counts towards `share` only when it ends. So one job is kept for searching,
    // or all of them could begin long explanations at once.
    const bool may_explain =
        closing || jobs_ == 1 || explaining_ + 1 < jobs_ || share < kLeisureShare;
    const auto explain = [&](bool anything) {
      if (seconds_left() < kSecondsToBegin) return false;
      ++explaining_;
      bool deepened = deepen_seconds_ < kConditionsShare * explain_seconds_ && deepen(lock, false);
      const bool followed = !deepened && reduce_next(lock, anything);
      deepened = deepened || (!followed && deepen(lock, anything));
      --explaining_;
      if (deepened) deepen_seconds_ += seconds_since(began);
      if (deepened || followed) explain_seconds_ += seconds_since(began);
      return deepened || followed;
    };
    const auto look = [&] {
      const bool did = draw_round(lock) || search(lock);
      if (did) search_seconds_ += seconds_since(began);
      return did;
    };
    bool did = true;
    ++working_;
    try {
      throw_if_interrupted();
      const bool due = closing || (may_explain && share < kExplainingShare);
      did = (due && explain(closing || share < kLeisureShare)) || look() || explain(true);
    } catch (...) {
      if (!exception_) exception_ = std::current_exception();
    }
    --working_;
    if (!did && working_ == 0) break;
    if (did) {
      changed_.notify_all();
    } else {
      changed_.wait_until(lock, deadline_);
    }
  }
  changed_.notify_all();
}

void Hunt::close_round(OpenRounds& open) {
  const std::vector<Round::Record>& records = open.rounds.front().records;
  for (const auto& each : records) schedule_->record(each.draw, each.verdict, each.sample);
  for (const auto& each : records) {
    if (each.left_in_floats) schedule_->set_aside(each.draw);
  }
  open.rounds.pop_front();
}

bool Hunt::draw_round(Lock& lock) {
  if (drawing_ || cases_to_draw_ == 0 || std::ssize(batches_) > jobs_ || rounds_.holds_back() ||
      slow_rounds_.holds_back()) {
    return false;
  }
  for (OpenRounds* open : {&rounds_, &slow_rounds_}) {
    if (open->is_full()) close_round(*open);
  }
  drawing_ = true;
  const std::vector<CaseDraw> draws = schedule_->next_round();
  const int64_t most = cases_to_draw_;
  std::vector<DrawnCase> drawn_cases = unlocked(lock, [&] {
    std::vector<DrawnCase> made;
    for (size_t i = 0; i < draws.size() && std::ssize(made) < most && seconds_left() > 0; ++i) {
      std::ranges::move(generator_.make(draws[i]), std::back_inserter(made));
    }
    if (std::ssize(made) > most) made.resize(static_cast<size_t>(most));
    return made;
  });
  drawing_ = false;
  cases_to_draw_ -= std::ssize(drawn_cases);
  Round& round = rounds_.rounds.emplace_back();
  Round& slow_round = slow_rounds_.rounds.emplace_back();
  const auto packed = static_cast<size_t>(std::clamp(backend_.pack, 16, 72));
  Batch pack{{}, &round};
  const auto queue = [&](Batch batch) {
    ++batch.round->batches_left;
    batches_.push_back(std::move(batch));
  };
  for (DrawnCase& drawn : drawn_cases) {
    if (runs_alone(drawn)) {
      Round* const own = input_bytes(*drawn.c) > kLargeBytes ? &slow_round : &round;
      queue({{std::move(drawn)}, own});
      continue;
    }
    pack.drawn_cases.push_back(std::move(drawn));
    if (pack.drawn_cases.size() == packed) queue(std::exchange(pack, {{}, &round}));
  }
  if (!pack.drawn_cases.empty()) queue(std::move(pack));
  return true;
}

bool Hunt::search(Lock& lock) {
  if (batches_.empty()) return false;
  const Batch batch = std::move(batches_.front());
  batches_.pop_front();
  hooks_.say(fmt::format("searching {}: {}, {}", backend_.name, plural(cases_, "case"),
                         plural(std::ssize(deduplicator_.buckets()), "finding")));
  unlocked(lock, [&] { run_batch(batch); });
  --batch.round->batches_left;
  return true;
}

void Hunt::run_batch(const Batch& batch) {
  std::vector<Task> tasks;
  std::vector<const DrawnCase*> running;
  for (const DrawnCase& drawn : batch.drawn_cases) {
    if (auto result = hooks_.earlier ? hooks_.earlier(*drawn.c) : std::nullopt) {
      note(drawn, std::move(*result), *batch.round);
      continue;
    }
    // One case in 64 runs alone, in case sharing a graph hides a fault.
    const auto mode = drawn.draw.seed % 64 == 0 ? Task::Mode::alone : Task::Mode::packed;
    tasks.push_back({.c = drawn.c,
                     .backend = &backend_,
                     .mode = mode,
                     .seconds = seconds_left() + kSecondsToBegin,
                     .revalued = drawn.revalued,
                     .only_quantised = true});
    running.push_back(&drawn);
  }
  Listener listener;
  listener.done = [&](size_t task, Result result) {
    // Past the deadline, a `hang` means only that the hunt's budget cut the case short.
    const bool late = seconds_left() < 0;
    if (!late || result.verdict == Verdict::wrong || result.verdict == Verdict::crash)
      note(*running[task], isolate_death(*running[task], std::move(result)), *batch.round);
    if (late) throw OutOfBudget();
  };
  listener.failing_pack = [&](const Case& pack, const Backend&, Result result) {
    note_pack(pack, std::move(result));
  };
  try {
    runner_.run(tasks, listener);
  } catch (const OutOfBudget&) {
    return;
  }
}

/// A death, unlike a wrong result, does not say which set of values it came from.
Result Hunt::isolate_death(const DrawnCase& drawn, Result result) {
  if (!drawn.revalued || result.verdict != Verdict::crash || result.stage != Stage::run ||
      result.rate)
    return result;
  for (size_t sample = 0; sample <= drawn.revalued->size(); ++sample) {
    const auto c =
        sample == 0 ? drawn.c : std::make_shared<const Case>((*drawn.revalued)[sample - 1]);
    Result alone = run_one(runner_, {c, &backend_, Task::Mode::probe});
    alone.sample = static_cast<int>(sample);
    if (alone.verdict == Verdict::crash) return alone;
  }
  return result;
}

void Hunt::note(const DrawnCase& drawn, Result result, Round& round) {
  Failure failure{drawn.c, {}, drawn.subject, drawn.family};
  const bool revalued = drawn.revalued && result.sample > 0;
  if (revalued) {
    failure.c =
        std::make_shared<const Case>(drawn.revalued->at(static_cast<size_t>(result.sample - 1)));
    result.case_id = failure.c->id;
  }
  hooks_.on_result(*drawn.c, result);
  const Round::Record record{drawn.draw, result.verdict, result.sample,
                             result.message == kLeftInFloats};
  const bool slow = result.verdict == Verdict::hang && input_bytes(*failure.c) > kLargeBytes;
  const bool failed = is_worth_explaining(result) && !slow;
  if (revalued) result.sample = 0;
  failure.result = std::move(result);
  if (failed) failure = keeping(failure, [&] { return past_accepted(examined(failure)); });
  const std::scoped_lock lock(mutex_);
  ++cases_;
  too_slow_ += slow ? 1 : 0;
  round.records.push_back(record);
  if (failed) deduplicator_.add(std::move(failure));
}

void Hunt::note_pack(const Case& pack, Result result) {
  Result shown = result;
  shown.message += "; these cases fail together as none does alone";
  hooks_.on_result(pack, shown);
  if (!is_worth_explaining(result)) return;
  Failure failure{std::make_shared<const Case>(pack), std::move(result), "pack", "pack"};
  failure = keeping(failure, [&] { return traced(runner_, backend_, failure); });
  failure.needs_pack = true;
  const std::scoped_lock lock(mutex_);
  deduplicator_.add(std::move(failure));
}

/// A graph that holds an accepted fault fails whatever else is wrong in it. So the rest of it is
/// run too, and is the failure if it fails.
Failure Hunt::past_accepted(Failure failure) {
  Prober prober(runner_, backend_);
  for (const Fault& fault : accepted_) {
    const auto rest =
        sameness(fault, failure) == Sameness::same ? rest_of(prober, fault, failure) : std::nullopt;
    if (!rest) continue;
    Result result = prober.repeat(*rest, 1)[0];
    if (!is_worth_explaining(result)) break;
    failure = examined(
        {std::make_shared<const Case>(*rest), std::move(result), failure.subject, failure.family});
  }
  return failure;
}

double Hunt::seconds_for(const Case& c) const {
  const double share = is_giant(c) ? 0.4 : input_bytes(c) > kLargeBytes ? 0.15 : 0;
  const double wanted = std::max(kSecondsForAStage, share * budget_seconds_);
  return std::min(seconds_left() - std::min(kSecondsToSave, seconds_left() / 2), wanted);
}

std::shared_ptr<Explainer> Hunt::explainer_for(const Failure& failure) {
  auto explainer = std::make_shared<Explainer>(runner_, backend_);
  const std::vector<Pattern> found = deduplicator_.regions_to_avoid(failure);
  const std::vector<Pattern> shipped =
      failure.shipped.empty() ? shipped_.neighbours_of(failure) : std::vector<Pattern>();
  if (found.empty() && shipped.empty()) return explainer;
  explainer->exclude([found, shipped](const Case& c, const Evaluation& shapes) {
    const auto is_within = [&](const std::vector<Pattern>& regions, Match match) {
      return std::ranges::any_of(regions, [&](const Pattern& region) {
        return !find_matches(region, c, shapes, match, 1).empty();
      });
    };
    return is_within(found, Match::lenient) || is_within(shipped, Match::strict);
  });
  return explainer;
}

bool Hunt::reduce_next(Lock& lock, bool all) {
  const std::optional<Failure> failure = deduplicator_.take_failure(all);
  if (!failure) return false;
  hooks_.say(fmt::format("explaining {} on {}", failure->c->id, backend_.name));
  const auto explainer = explainer_for(*failure);
  const bool as_it_is = failure->needs_no_reduction();
  Fault fault;
  const auto reduce = [&]() -> std::optional<Failure> {
    explainer->open(*failure->c, failure->result);
    if (!as_it_is) explainer->reduce(seconds_for(*failure->c) * 2 / 3);
    if (explainer->was_interrupted()) throw Interrupted();
    const Finding& finding = explainer->finding();
    if (explainer->is_only_slow()) return std::nullopt;
    fault = finding;
    Failure smaller = examined({std::make_shared<const Case>(finding.reduced), finding.result,
                                failure->subject, failure->family});
    smaller.cases = failure->cases;
    smaller.needs_pack = failure->needs_pack && finding.reduced.outputs.size() > 1;
    return smaller;
  };
  std::optional<Failure> reduced = unlocked(lock, [&] { return keeping(*failure, reduce); });
  too_slow_ += explainer->is_only_slow() ? 1 : 0;
  Bucket* bucket = deduplicator_.settle_failure(*failure, std::move(reduced), std::move(fault));
  if (bucket == nullptr) return true;
  bucket->explainer = explainer;
  if (failure->result.verdict == Verdict::crash && !as_it_is && !bucket->is_shipped())
    find_more(*bucket, lock);
  publish(*bucket, lock);
  // Should there be time for more, the study starts again, with its reduction.
  if (as_it_is) bucket->explainer = std::make_shared<Explainer>(runner_, backend_);
  return true;
}

bool Hunt::deepen(Lock& lock, bool all) {
  Bucket* bucket = deduplicator_.take_bucket(all);
  if (bucket == nullptr) return false;
  hooks_.say(fmt::format("explaining {} on {}", bucket->reduced.c->id, backend_.name));
  find_more(*bucket, lock);
  publish(*bucket, lock);
  return true;
}

void Hunt::find_more(Bucket& bucket, Lock& lock) {
  Explainer& explainer = *bucket.explainer;
  const Case& c = *bucket.reduced.c;
  auto fault = unlocked(lock, [&]() -> std::optional<Fault> {
    // A shipped or an earlier run's fault has no open study, so one starts from its reduced case.
    if (!explainer.is_open()) {
      if (!is_fault(explainer.open(c).verdict)) return std::nullopt;
      explainer.reduce(seconds_for(c) / 3);
    }
    if (explainer.finding().depth == Depth::reduced) {
      explainer.find_conditions(seconds_for(c));
    } else {
      explainer.find_cause(seconds_for(c), hooks_.peers);
    }
    if (explainer.was_interrupted()) throw Interrupted();
    return explainer.finding();
  });
  if (!fault) return;
  for (const size_t number : deduplicator_.revise(bucket, std::move(*fault)))
    hooks_.on_merged(number);
}

void Hunt::publish(Bucket& bucket, Lock& lock) {
  const bool open = bucket.explainer->is_open() && !bucket.accepted;
  const std::string shipped = bucket.reduced.shipped;
  const auto tell = [&] {
    Finding finding = bucket.explainer->finding();
    if (!shipped.empty()) {
      finding.notes.push_back(fmt::format("opcliff lists this fault already, as {}: {}.", shipped,
                                          shipped_.at(shipped).rule.title));
    }
    hooks_.on_finding(bucket.number, finding);
  };
  if (open) unlocked(lock, tell);
  if (!open || !bucket.explainer->can_go_on()) bucket.explainer.reset();
  bucket.busy = false;
}

}  // namespace opcliff
