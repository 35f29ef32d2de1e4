#include "hunt/hunt.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "process/interrupt.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// While there are leads, this share of the time goes to explaining them.
constexpr double kExplainingShare = 0.5;
/// Causes, workarounds and the least urgent leads get time while explaining has had less than this.
constexpr double kLeisureShare = 0.1;
/// The last part of the budget, in which any explaining comes before searching.
constexpr double kClosingShare = 0.12;
constexpr double kSecondsForAStage = 90;
/// With less time left than this, no explanation would get past its reduction.
constexpr double kSecondsToBegin = 3;
/// Of the time for explaining, this much goes to conditions however many leads are waiting. They
/// keep duplicates away.
constexpr double kConditionsShare = 0.25;
/// A round is drawn knowing the verdicts of all but this many before it, so that no job waits.
constexpr size_t kOpenRounds = 3;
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

bool is_lead(Verdict verdict) {
  return verdict == Verdict::wrong || verdict == Verdict::crash || verdict == Verdict::hang;
}

bool runs_alone(const Specimen& specimen) {
  return specimen.draw.source == Draw::Source::symbolic || input_bytes(*specimen.c) >= 1 << 18;
}

}  // namespace

Hunt::Hunt(Runner& runner, const Backend& backend, Schedule schedule, OpInfo* opinfo,
           HuntHooks hooks)
    : jobs_(runner.jobs()),
      runner_(runner),
      backend_(backend),
      schedule_(std::move(schedule)),
      supply_(runner_, backend, schedule_.territory(), opinfo),
      hooks_(std::move(hooks)) {}

size_t Hunt::add_known(KnownFault fault, bool complete, bool go_on) {
  Lead reduced =
      traced(runner_, backend_, {std::make_shared<const Case>(fault.reduced), fault.result});
  reduced.cases = 0;
  fault.bounded = complete || !fault.conditions.empty();
  if (!go_on) accepted_.push_back(fault);
  Catch& caught = casebook_.add_known(std::move(reduced), std::move(fault));
  caught.accepted = !go_on;
  if (go_on ? !complete : !caught.fault.bounded)
    caught.inquiry = std::make_shared<Inquiry>(runner_, backend_);
  return caught.number;
}

void Hunt::run(Clock::time_point deadline, int64_t most_cases) {
  deadline_ = deadline;
  budget_seconds_ = seconds_left();
  cases_to_draw_ = most_cases;
  std::vector<std::thread> threads;
  while (std::ssize(threads) < jobs_) threads.emplace_back([this] { work(); });
  for (std::thread& thread : threads) thread.join();
  while (!rounds_.empty()) close_round();
  if (failure_) std::rethrow_exception(failure_);
}

void Hunt::work() {
  Lock lock(mutex_);
  while (!failure_ && seconds_left() > 0) {
    const auto began = Clock::now();
    const double share = explain_seconds_ / std::max(explain_seconds_ + search_seconds_, 1e-3);
    const bool closing = seconds_left() < kClosingShare * budget_seconds_;
    // Time is counted when a piece of work ends, so until then one job is kept searching.
    const bool may_explain =
        closing || jobs_ == 1 || explaining_ + 1 < jobs_ || share < kLeisureShare;
    const auto explain = [&](bool anything) {
      if (seconds_left() < kSecondsToBegin) return false;
      ++explaining_;
      bool deepened = deepen_seconds_ < kConditionsShare * explain_seconds_ && deepen(lock, false);
      const bool followed = !deepened && follow_lead(lock, anything);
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
      if (!failure_) failure_ = std::current_exception();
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

void Hunt::close_round() {
  for (const auto& [draw, verdict, sample] : rounds_.front().records)
    schedule_.record(draw, verdict, sample);
  rounds_.pop_front();
}

bool Hunt::draw_round(Lock& lock) {
  const bool full = rounds_.size() == kOpenRounds;
  if (drawing_ || cases_to_draw_ == 0 || std::ssize(batches_) > jobs_ ||
      (full && rounds_.front().batches_left > 0)) {
    return false;
  }
  if (full) close_round();
  drawing_ = true;
  const std::vector<Draw> draws = schedule_.next_round();
  const int64_t most = cases_to_draw_;
  std::vector<Specimen> specimens = unlocked(lock, [&] {
    std::vector<Specimen> made;
    for (size_t i = 0; i < draws.size() && std::ssize(made) < most && seconds_left() > 0; ++i) {
      if (auto specimen = supply_.make(draws[i])) made.push_back(std::move(*specimen));
    }
    return made;
  });
  drawing_ = false;
  cases_to_draw_ -= std::ssize(specimens);
  Round& round = rounds_.emplace_back();
  const auto packed = static_cast<size_t>(std::clamp(backend_.pack, 16, 72));
  Batch pack{{}, &round};
  const auto queue = [&](Batch batch) {
    ++round.batches_left;
    batches_.push_back(std::move(batch));
  };
  for (Specimen& specimen : specimens) {
    if (runs_alone(specimen)) {
      queue({{std::move(specimen)}, &round});
      continue;
    }
    pack.specimens.push_back(std::move(specimen));
    if (pack.specimens.size() == packed) queue(std::exchange(pack, {{}, &round}));
  }
  if (!pack.specimens.empty()) queue(std::move(pack));
  return true;
}

bool Hunt::search(Lock& lock) {
  if (batches_.empty()) return false;
  const Batch batch = std::move(batches_.front());
  batches_.pop_front();
  hooks_.say(fmt::format("searching {}: {}, {}", backend_.name, plural(cases_, "case"),
                         plural(std::ssize(casebook_.catches()), "finding")));
  unlocked(lock, [&] { run_batch(batch); });
  --batch.round->batches_left;
  return true;
}

void Hunt::run_batch(const Batch& batch) {
  std::vector<Task> tasks;
  std::vector<const Specimen*> running;
  for (const Specimen& specimen : batch.specimens) {
    if (auto result = hooks_.earlier ? hooks_.earlier(*specimen.c) : std::nullopt) {
      note(specimen, std::move(*result), *batch.round);
      continue;
    }
    // A sample runs alone, in case sharing a graph hides a fault.
    const auto mode = specimen.draw.seed % 64 == 0 ? Task::Mode::alone : Task::Mode::packed;
    tasks.push_back({.c = specimen.c,
                     .backend = &backend_,
                     .mode = mode,
                     .seconds = seconds_left() + kSecondsToBegin,
                     .revalued = specimen.revalued});
    running.push_back(&specimen);
  }
  Listener listener;
  listener.done = [&](size_t task, Result result) {
    // From here on, a time limit was the hunt's rather than the case's.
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
Result Hunt::isolate_death(const Specimen& specimen, Result result) {
  if (!specimen.revalued || result.verdict != Verdict::crash || result.stage != Stage::run ||
      result.rate)
    return result;
  for (size_t sample = 0; sample <= specimen.revalued->size(); ++sample) {
    const auto c =
        sample == 0 ? specimen.c : std::make_shared<const Case>((*specimen.revalued)[sample - 1]);
    Result alone;
    const Task task{c, &backend_, Task::Mode::probe};
    runner_.run({&task, 1}, {[&](size_t, Result each) { alone = std::move(each); }});
    alone.sample = static_cast<int>(sample);
    if (alone.verdict == Verdict::crash) return alone;
  }
  return result;
}

void Hunt::note(const Specimen& specimen, Result result, Round& round) {
  Lead lead{specimen.c, {}, specimen.subject, specimen.family};
  const bool revalued = specimen.revalued && result.sample > 0;
  if (revalued) {
    lead.c =
        std::make_shared<const Case>(specimen.revalued->at(static_cast<size_t>(result.sample - 1)));
    result.case_id = lead.c->id;
  }
  hooks_.on_result(*specimen.c, result);
  const Round::Record record{specimen.draw, result.verdict, result.sample};
  const bool slow = result.verdict == Verdict::hang && input_bytes(*lead.c) > kLargeBytes;
  const bool failed = is_lead(result.verdict) && !slow;
  if (revalued) result.sample = 0;
  lead.result = std::move(result);
  if (failed) lead = past_accepted(traced(runner_, backend_, std::move(lead)));
  const std::scoped_lock lock(mutex_);
  ++cases_;
  too_slow_ += slow ? 1 : 0;
  round.records.push_back(record);
  if (failed) casebook_.add(std::move(lead));
}

void Hunt::note_pack(const Case& pack, Result result) {
  Result shown = result;
  shown.message += "; these cases pass alone and fail together";
  hooks_.on_result(pack, shown);
  if (!is_lead(result.verdict)) return;
  Lead lead = traced(runner_, backend_,
                     {std::make_shared<const Case>(pack), std::move(result), "pack", "pack"});
  lead.needs_pack = true;
  const std::scoped_lock lock(mutex_);
  casebook_.add(std::move(lead));
}

/// A graph that holds an accepted fault fails whatever else is wrong in it. So the rest of it is
/// run too, and is the lead if it fails.
Lead Hunt::past_accepted(Lead lead) {
  Lab lab(runner_, backend_);
  for (const KnownFault& fault : accepted_) {
    const auto rest = is_instance(fault, lead) ? rest_of(lab, fault, lead) : std::nullopt;
    if (!rest) continue;
    Result result = lab.repeat(*rest, 1)[0];
    if (!is_lead(result.verdict)) break;
    lead =
        traced(runner_, backend_,
               {std::make_shared<const Case>(*rest), std::move(result), lead.subject, lead.family});
  }
  return lead;
}

double Hunt::seconds_for(const Case& c) const {
  const double share = is_giant(c) ? 0.4 : input_bytes(c) > kLargeBytes ? 0.15 : 0;
  const double wanted = std::max(kSecondsForAStage, share * budget_seconds_);
  return std::min(seconds_left() - kSecondsToBegin / 2, wanted);
}

bool Hunt::follow_lead(Lock& lock, bool all) {
  const std::optional<Lead> lead = casebook_.take_lead(all);
  if (!lead) return false;
  hooks_.say(fmt::format("explaining {} on {}", lead->c->id, backend_.name));
  const auto inquiry = std::make_shared<Inquiry>(runner_, backend_);
  if (auto regions = casebook_.regions_to_avoid(*lead); !regions.empty()) {
    inquiry->exclude([regions = std::move(regions)](const Case& c, const Evaluation& shapes) {
      return std::ranges::any_of(regions, [&](const Pattern& region) {
        return !find_matches(region, c, shapes, Match::lenient, 1).empty();
      });
    });
  }
  KnownFault fault;
  std::optional<Lead> reduced = unlocked(lock, [&]() -> std::optional<Lead> {
    inquiry->open(*lead->c, lead->result);
    inquiry->reduce(seconds_for(*lead->c) * 2 / 3);
    if (inquiry->was_interrupted()) throw Interrupted();
    const Finding& finding = inquiry->finding();
    if (inquiry->is_only_slow()) return std::nullopt;
    fault = known_fault(finding);
    Lead smaller = traced(runner_, backend_,
                          {std::make_shared<const Case>(finding.reduced), finding.result,
                           lead->subject, lead->family});
    smaller.cases = lead->cases;
    smaller.needs_pack = lead->needs_pack && finding.reduced.outputs.size() > 1;
    return smaller;
  });
  too_slow_ += inquiry->is_only_slow() ? 1 : 0;
  Catch* caught = casebook_.settle_lead(*lead, std::move(reduced), std::move(fault));
  if (caught == nullptr) return true;
  caught->inquiry = inquiry;
  if (lead->result.verdict == Verdict::crash) find_more(*caught, lock);
  publish(*caught, lock);
  return true;
}

bool Hunt::deepen(Lock& lock, bool all) {
  Catch* caught = casebook_.take_catch(all);
  if (caught == nullptr) return false;
  hooks_.say(fmt::format("explaining {} on {}", caught->reduced.c->id, backend_.name));
  find_more(*caught, lock);
  publish(*caught, lock);
  return true;
}

void Hunt::find_more(Catch& caught, Lock& lock) {
  Inquiry& inquiry = *caught.inquiry;
  const Case& c = *caught.reduced.c;
  auto fault = unlocked(lock, [&]() -> std::optional<KnownFault> {
    // That of an earlier run starts from its reduced case.
    if (!inquiry.is_open()) {
      if (!is_fault(inquiry.open(c).verdict)) return std::nullopt;
      inquiry.reduce(seconds_for(c) / 3);
    }
    if (inquiry.finding().depth == Depth::reduced) {
      inquiry.find_conditions(seconds_for(c));
    } else {
      inquiry.find_cause(seconds_for(c), hooks_.peers);
    }
    if (inquiry.was_interrupted()) throw Interrupted();
    return known_fault(inquiry.finding());
  });
  if (!fault) return;
  for (const size_t number : casebook_.revise(caught, std::move(*fault))) hooks_.on_merged(number);
}

void Hunt::publish(Catch& caught, Lock& lock) {
  const bool open = caught.inquiry->is_open() && !caught.accepted;
  if (open) unlocked(lock, [&] { hooks_.on_finding(caught.number, caught.inquiry->finding()); });
  if (!open || !caught.inquiry->can_go_on()) caught.inquiry.reset();
  caught.busy = false;
}

}  // namespace opcliff
