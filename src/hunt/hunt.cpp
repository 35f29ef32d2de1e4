#include "hunt/hunt.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "hunt/kernel_failures.h"
#include "result/symptoms.h"
#include "run/footprint.h"
#include "run/quantising.h"
#include "space/kernel_space.h"
#include "support/interrupt.h"
#include "support/log.h"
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
/// And this much to checking that long graphs fail for the fault that they hold the steps of.
constexpr double kDoubtsShare = 0.15;
/// A report with conditions and a cause can be filed, so no further failure is reduced while fewer
/// than this share of the findings have them.
constexpr double kFinishedShare = 0.6;
/// Shipped faults count towards that until they have had this much time. It lets a first, short
/// hunt show whole reports, and costs a long one little.
constexpr double kSecondsForShipped = 75;
/// Saving a finding runs its script.
constexpr double kSecondsToSave = 5;
constexpr double kSecondsForAThreshold = 60;
constexpr uint64_t kGiantsForASlowOne = 64;
constexpr double kSecondsOfASlowGiant = 240;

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

bool may_be_slow(const Backend& backend, const Case& c) {
  const int64_t quick =
      backend.space ? 8 * input_bytes(backend.space->forms.at(0).base) : kLargeBytes;
  return input_bytes(c) > quick;
}

/// A chain that fails only on NaN or the like is still a pattern to follow, and the run that
/// confirmed its failure was not watched.
std::vector<Mark> reached_on_own_values(Runner& runner, Task task) {
  if (task.watched == Watched::no || task.c->steps.size() < 2) return {};
  task.revalued = nullptr;
  task.mode = Task::Mode::alone;
  Result own = run_one(runner, task);
  return own.verdict == Verdict::pass ? std::move(own.reached) : std::vector<Mark>();
}

}  // namespace

Hunt::Hunt(Runner& runner, const Backend& backend, const Territory& territory, uint64_t seed,
           OpInfo* opinfo, HuntHooks hooks, std::vector<ShippedFault> shipped)
    : jobs_(runner.jobs()),
      runner_(runner),
      backend_(backend),
      generator_(runner_, backend, territory, seed, opinfo),
      shipped_(runner_, backend, std::move(shipped)),
      hooks_(std::move(hooks)),
      rounds_(territory, seed, backend, jobs_) {}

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
  rounds_.limit_to(most_cases);
  std::vector<std::thread> threads;
  // Giant cases mostly wait for a device's memory, and take no processor meanwhile.
  const int waiting = backend_.device == "cuda" ? jobs_ / 2 : 0;
  while (std::ssize(threads) < jobs_ + waiting) threads.emplace_back([this] { work(); });
  for (std::thread& thread : threads) thread.join();
  rounds_.close();
  log_line(
      "jobs spent {:.0f} s on searching, and {:.0f} s on explaining: {:.0f} s on conditions and "
      "causes, and {:.0f} s on parts of long graphs",
      search_seconds_, explain_seconds_, deepen_seconds_, doubt_seconds_);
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
    const auto study = [&](bool anything) {
      if (seconds_left() < kSecondsToBegin) return false;
      ++explaining_;
      const bool did = explain(lock, anything);
      --explaining_;
      if (did) explain_seconds_ += seconds_since(began);
      return did;
    };
    const auto look = [&] {
      const bool did = search(lock) || make_cases(lock);
      if (did) search_seconds_ += seconds_since(began);
      return did;
    };
    bool did = true;
    ++working_;
    try {
      throw_if_interrupted();
      const bool due = closing || (may_explain && share < kExplainingShare);
      did = (due && study(closing || share < kLeisureShare)) || look() || study(true);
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

bool Hunt::explain(Lock& lock, bool anything) {
  using Wanted = Deduplicator::Wanted;
  const bool with_shipped = shipped_seconds_ < kSecondsForShipped;
  const bool lacks_conditions = deepen_seconds_ < kConditionsShare * explain_seconds_;
  const bool lacks_doubts = doubt_seconds_ <= kDoubtsShare * explain_seconds_;
  return reduce_next(lock, Deduplicator::kAtOnce) || (lacks_doubts && try_doubt(lock)) ||
         (lacks_conditions && deepen(lock, Wanted::conditions)) ||
         (deduplicator_.finished_share(with_shipped) < kFinishedShare &&
          deepen(lock, with_shipped ? Wanted::nearest : Wanted::nearest_new)) ||
         reduce_next(lock, anything ? kLeastUrgent : kLeastUrgent - 1) || try_doubt(lock) ||
         deepen(lock, anything ? Wanted::anything : Wanted::conditions);
}

bool Hunt::try_doubt(Lock& lock) {
  std::optional<Deduplicator::Doubt> doubt = deduplicator_.take_doubt();
  if (!doubt) return false;
  const auto began = Clock::now();
  const bool fails = unlocked(lock, [&] {
    Prober prober(runner_, backend_);
    return keeping(doubt->failure,
                   [&] { return fails_in_part(prober, doubt->fault, doubt->failure); });
  });
  deduplicator_.settle_doubt(std::move(*doubt), fails);
  doubt_seconds_ += seconds_since(began);
  return true;
}

bool Hunt::make_cases(Lock& lock) {
  Rounds::Lot* const lot = rounds_.take_lot();
  if (lot == nullptr) return false;
  rounds_.finish(*lot, unlocked(lock, [&] {
    std::vector<DrawnCase> made;
    for (const CaseDraw& draw : lot->draws) {
      if (seconds_left() > 0) std::ranges::move(generator_.make(draw), std::back_inserter(made));
    }
    return made;
  }));
  return true;
}

bool Hunt::search(Lock& lock) {
  const std::optional<Rounds::Batch> batch = rounds_.take_batch();
  if (!batch) return false;
  hooks_.say(fmt::format("searching {}: {}, {}", backend_.name, plural(cases_, "case"),
                         plural(std::ssize(deduplicator_.buckets()), "finding")));
  const auto began = Clock::now();
  unlocked(lock, [&] { run_batch(*batch); });
  log_line("batch of {}, from {}: {:.2f} s", batch->drawn_cases.size(), batch->drawn_cases[0].c->id,
           seconds_since(began));
  rounds_.finish(*batch);
  return true;
}

void Hunt::run_batch(const Rounds::Batch& batch) {
  std::vector<Task> tasks;
  std::vector<const DrawnCase*> running;
  for (const DrawnCase& drawn : batch.drawn_cases) {
    if (auto result = hooks_.earlier ? hooks_.earlier(*drawn.c) : std::nullopt) {
      note(drawn, std::move(*result), *batch.round);
      continue;
    }
    // One case in 64 runs alone, in case sharing a graph hides a fault.
    const auto mode = drawn.draw.seed % 64 == 0 ? Task::Mode::alone : Task::Mode::packed;
    const bool swept = drawn.draw.source == CaseDraw::Source::swept;
    tasks.push_back({.c = drawn.c,
                     .backend = &backend_,
                     .mode = swept || drawn.draw.ready ? Task::Mode::probe : mode,
                     .seconds = seconds_left() + kSecondsToBegin,
                     .revalued = drawn.revalued,
                     .only_quantised = true,
                     .only_valid = true,
                     .trusts_sizes = swept,
                     .watched = drawn.as_parent ? drawn.draw.watched : Watched::no});
    // A few still get the time, as some operators can be judged in no other way.
    if (drawn.draw.seed % kGiantsForASlowOne != 0 || seconds_left() < kSecondsOfASlowGiant)
      hurry_if_large(tasks.back());
    running.push_back(&drawn);
  }
  Listener listener;
  listener.done = [&](size_t task, Result result) {
    if (tasks[task].trusts_sizes && is_fault(result.verdict)) {
      Task checked = tasks[task];
      checked.mode = Task::Mode::suspect;
      checked.trusts_sizes = false;
      result = run_one(runner_, checked);
    }
    if (tasks[task].revalued && result.sample > 0 && is_fault(result.verdict))
      result.reached = reached_on_own_values(runner_, tasks[task]);
    if (result.verdict == Verdict::skipped && result.message == kTooSlowToJudge) return;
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
  if (drawn.draw.ready && is_fault(result.verdict))
    failure.c = std::make_shared<const Case>(with_failing_upstream(*drawn.c, result));
  if (!drawn.as_parent || (result.verdict != Verdict::pass && !revalued)) result.reached.clear();
  // A pack is watched as closely as any of its cases asks.
  if (drawn.draw.watched == Watched::rewrites)
    std::erase_if(result.reached, [](const Mark& mark) { return !mark.rewrites; });
  // These are saved, so that a resumed hunt takes the same course.
  result.reached = worth_keeping(std::move(result.reached), drawn.c->steps.size(), *round.known);
  Frontier::Candidate candidate{drawn.draw, drawn.as_parent, result.reached};
  hooks_.on_result(*drawn.c, result);
  // A kernel that overwrites an input in every run is searched as far as any other.
  const bool is_fine = drawn.draw.ready && result.has_right_values &&
                       result.mismatch->kind != Mismatch::Kind::overrun;
  const Rounds::Record record{drawn.draw, is_fine ? Verdict::pass : result.verdict, result.sample,
                              result.message == kLeftInFloats};
  const bool slow = result.verdict == Verdict::hang && may_be_slow(backend_, *failure.c) &&
                    !(result.stage == Stage::run && stops_answering(runner_, backend_, *failure.c));
  const bool failed = is_worth_explaining(result) && !slow;
  if (revalued) result.sample = 0;
  failure.result = std::move(result);
  if (failed) failure = keeping(failure, [&] { return past_accepted(examined(failure)); });
  const std::scoped_lock lock(mutex_);
  ++cases_;
  too_slow_ += slow ? 1 : 0;
  round.records.push_back(record);
  if (!candidate.reached.empty()) round.candidates.push_back(std::move(candidate));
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

/// torch.export rejects some programs only when they run, by assertions that it puts in the graph.
bool Hunt::fails_as_exported(const Failure& failure) {
  if (failure.result.verdict != Verdict::error || failure.result.stage != Stage::run) return false;
  const std::optional<Backend> exported = hooks_.peers().exported;
  return exported &&
         same_symptom(failure.result, run_one(runner_, {failure.c, &*exported, Task::Mode::probe}));
}

double Hunt::seconds_for(const Case& c) const {
  const double share = is_giant(c) ? 0.4 : input_bytes(c) > kLargeBytes ? 0.15 : 0;
  const double wanted = std::max(kSecondsForAStage, share * budget_seconds_);
  return std::min(seconds_left() - std::min(kSecondsToSave, seconds_left() / 2), wanted);
}

std::shared_ptr<Explainer> Hunt::explainer_for(const Failure& failure) {
  auto explainer = std::make_shared<Explainer>(runner_, backend_);
  const Result& result = failure.result;
  if (result.by_rows || result.by_stretches || !result.mismatch) explainer->hurry();
  if (backend_.space) {
    explainer->exclude(other_faults_of_kernel(deduplicator_.buckets(), failure));
    return explainer;
  }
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

bool Hunt::confirm_for_kernel(Failure& failure, Lock& lock) {
  const bool knows_of_state = has_fault_of_state(deduplicator_.buckets());
  std::optional<Failure> confirmed = unlocked(lock, [&] {
    return keeping(failure,
                   [&] { return in_a_fresh_process(runner_, backend_, failure, knows_of_state); });
  });
  if (!confirmed) deduplicator_.settle_failure(failure, std::nullopt);
  if (confirmed) failure = std::move(*confirmed);
  return confirmed.has_value();
}

bool Hunt::reduce_next(Lock& lock, int most_level) {
  std::optional<Failure> failure = deduplicator_.take_failure(most_level);
  if (!failure) return false;
  if (backend_.space && !confirm_for_kernel(*failure, lock)) return true;
  hooks_.say(fmt::format("explaining {} on {}", failure->c->id, backend_.name));
  const auto explainer = explainer_for(*failure);
  const bool as_it_is = failure->needs_no_reduction();
  Fault fault;
  const auto reduce = [&]() -> std::optional<Failure> {
    if (fails_as_exported(*failure)) return std::nullopt;
    explainer->open(*failure->c, failure->result);
    if (!as_it_is) explainer->reduce(seconds_for(*failure->c) * 2 / 3);
    if (explainer->was_interrupted()) throw Interrupted();
    const Finding& finding = explainer->finding();
    if (explainer->is_only_slow()) return std::nullopt;
    fault = finding;
    // A kernel's conditions name the recipes of its inputs.
    const Case& kept = backend_.space ? finding.general : finding.reduced;
    Failure smaller = examined(
        {std::make_shared<const Case>(kept), finding.result, failure->subject, failure->family});
    smaller.cases = failure->cases;
    // If reduction has kept more steps than those faults have, it is still none of them.
    for (const auto& [number, fails] : failure->fails_in_part) {
      if (!fails && smaller.graph.steps.size() > 1) smaller.fails_in_part[number] = false;
    }
    if (!smaller.fails_in_part.empty() && failure->shipped.empty()) smaller.shipped.clear();
    smaller.needs_pack = failure->needs_pack && finding.reduced.outputs.size() > 1;
    return smaller;
  };
  std::optional<Failure> reduced = unlocked(lock, [&] { return keeping(*failure, reduce); });
  too_slow_ += explainer->is_only_slow() ? 1 : 0;
  Bucket* bucket = deduplicator_.settle_failure(*failure, std::move(reduced), std::move(fault));
  if (bucket == nullptr) return true;
  bucket->explainer = explainer;
  // Reduction may have slipped to another fault of the same kernel, which the conditions will show.
  if (backend_.space) bucket->on_trust.emplace_back(*failure).cases = 0;
  // A giant's script takes as long to check as its threshold to find. But the hunt may end first.
  const bool goes_on = is_giant(*failure->c)
                           ? seconds_left() > kSecondsForAThreshold
                           : failure->result.verdict == Verdict::crash || backend_.space;
  try {
    if (goes_on && !as_it_is && !bucket->is_shipped()) find_more(*bucket, lock);
  } catch (const Interrupted&) {
    publish(*bucket, lock);
    throw;
  }
  publish(*bucket, lock);
  // Should there be time for more, the study starts again, with its reduction.
  if (as_it_is) bucket->explainer = std::make_shared<Explainer>(runner_, backend_);
  return true;
}

bool Hunt::deepen(Lock& lock, Deduplicator::Wanted wanted) {
  Bucket* bucket = deduplicator_.take_bucket(wanted);
  if (bucket == nullptr) return false;
  const auto began = Clock::now();
  hooks_.say(fmt::format("explaining {} on {}", bucket->reduced.c->id, backend_.name));
  find_more(*bucket, lock);
  publish(*bucket, lock);
  deepen_seconds_ += seconds_since(began);
  if (bucket->is_shipped()) shipped_seconds_ += seconds_since(began);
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
  // Two jobs may have studied one fault side by side, and each have found the other busy.
  for (const size_t number : deduplicator_.absorb_findings(bucket)) hooks_.on_merged(number);
}

}  // namespace opcliff
