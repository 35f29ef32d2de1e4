#include "session/local_hunt.h"

#include <algorithm>

#include "gate/known_failures.h"
#include "graph/wire.h"
#include "hunt/hunt.h"
#include "support/hash.h"
#include "support/interrupt.h"
#include "worker/environment.h"
#include "worker/opinfo.h"

namespace opcliff {
namespace {

/// Work that is under way at the deadline gets this share of the budget more, and is then stopped.
constexpr double kOverrun = 0.03;

std::vector<ShippedFault> shipped_faults(const Installation& installation) {
  std::vector<std::string> slips;
  const std::vector<Rule> rules =
      read_rules(installation.package / "rules" / "found-faults.json", slips);
  std::vector<ShippedFault> faults;
  for (const Test& test : load_suite(installation.package / "suites" / "found-faults.yaml").tests) {
    const auto rule = std::ranges::find(rules, test.sides.at(0)->id, &Rule::id);
    if (rule != rules.end()) faults.push_back({*rule, test.sides[0]});
  }
  return faults;
}

/// Connects a Hunt to the folders of its findings, and to its observer.
class Hunter {
 public:
  Hunter(Session& session, const Backend& backend, const HuntOrder& order, const fs::path& root,
         const HuntObserver& observer)
      : session_(session),
        backend_(backend),
        order_(order),
        root_(root),
        observer_(observer),
        environment_(session.environment_of(backend)) {}

  HuntOutcome run() {
    const auto deadline = after(order_.seconds);
    WorkerOpInfo opinfo(session_.guardian, session_.installation, backend_.python);
    Hunt hunt(session_.runner, backend_, order_.territory, order_.seed, &opinfo, hooks(),
              backend_.runs_kernels ? std::vector<ShippedFault>()
                                    : shipped_faults(session_.installation));
    HuntOutcome outcome;
    try {
      try_known(hunt);
      for (const auto& [folder, finding] : order_.resumed)
        saved_[hunt.resume(finding)] = {folder, true};
      const InterruptAfter overrun(after(kOverrun * order_.seconds - seconds_since(deadline)));
      hunt.run(deadline, order_.most_cases);
    } catch (const Interrupted&) {
      outcome.complete = !interrupted();
    }
    std::vector<const Failure*> unexplained = hunt.unexplained();
    for (const Bucket& bucket : hunt.deduplicator().buckets()) {
      if (!saved_.contains(bucket.number)) {
        if (!bucket.accepted) unexplained.push_back(&bucket.reduced);
        continue;
      }
      outcome.findings[saved_[bucket.number].folder.filename()] = {
          urgency(bucket.fault.result, bucket.fault.reduced), bucket.reduced.cases, bucket.also_in,
          bucket.reduced.shipped};
      outcome.unfinished += bucket.explainer != nullptr && !bucket.is_shipped() ? 1 : 0;
    }
    for (const Failure* failure : unexplained) {
      outcome.unexplained.push_back(*failure->c);
      outcome.unexplained_verdicts.insert(failure->result.verdict);
    }
    outcome.coverage = hunt.coverage();
    outcome.too_slow = hunt.too_slow();
    outcome.opinfo_problem = opinfo.problem();
    return outcome;
  }

 private:
  std::string key_of(const Case& c) const {
    return digest(environment_text_ + c.id + content_hash(c));
  }

  /// Runs each known fault, as one that has been fixed must not excuse the failures of a new one.
  void try_known(Hunt& hunt) {
    const std::vector<Finding>& faults = order_.known;
    std::vector<Task> tasks;
    for (const Finding& known : faults) {
      Case c = known.reduced;
      c.id = std::string(kKnownCasePrefix) + known.id;
      tasks.push_back({std::make_shared<const Case>(std::move(c)), &backend_, Task::Mode::probe});
    }
    std::set<size_t> failing;
    session_.runner.run(tasks, {[&](size_t task, const Result& result) {
                          const bool fails = result.verdict == faults[task].result.verdict;
                          // One pass does not show that a fault which comes and goes is fixed.
                          const bool unstable = faults[task].result.rate.has_value();
                          if (fails || !unstable)
                            observer_.on_result(key_of(*tasks[task].c), result, environment_);
                          if (fails || unstable) failing.insert(task);
                        }});
    for (const size_t task : failing) hunt.accept(faults[task]);
  }

  void save(size_t number, const Finding& finding) {
    std::unique_lock lock(mutex_);
    const SavedFinding former = saved_.contains(number) ? saved_[number] : SavedFinding();
    lock.unlock();
    SavedFinding saved = save_finding(session_, finding, root_, former);
    lock.lock();
    observer_.on_saved(saved.folder, former.folder);
    saved_[number] = std::move(saved);
  }

  HuntHooks hooks() {
    HuntHooks hooks;
    hooks.earlier = [this](const Case& c) {
      const auto found =
          order_.earlier.empty() ? order_.earlier.end() : order_.earlier.find(key_of(c));
      return found != order_.earlier.end() ? std::optional(found->second) : std::nullopt;
    };
    hooks.on_result = [this](const Case& c, const Result& result) {
      const std::scoped_lock lock(mutex_);
      observer_.on_result(key_of(c), result, environment_);
      if (order_.on_case) order_.on_case(c, result);
    };
    hooks.on_finding = [this](size_t number, const Finding& finding) { save(number, finding); };
    hooks.on_merged = [this](size_t number) {
      const std::scoped_lock lock(mutex_);
      const auto gone = saved_.extract(number);
      if (!gone) return;
      remove_finding(gone.mapped().folder);
      observer_.on_removed(gone.mapped().folder);
    };
    hooks.say = [this](const std::string& activity) {
      const std::scoped_lock lock(mutex_);
      observer_.say(activity);
    };
    hooks.peers = [this] {
      std::call_once(asked_for_peers_, [this] { peers_ = peers_of(session_, backend_); });
      return peers_;
    };
    return hooks;
  }

  Session& session_;
  const Backend& backend_;
  const HuntOrder& order_;
  const fs::path& root_;
  const HuntObserver& observer_;
  const Json environment_;
  const std::string environment_text_ =
      resuming_text(backend_, environment_) + judging_text(session_.settings);
  std::mutex mutex_;
  std::map<size_t, SavedFinding> saved_;
  std::once_flag asked_for_peers_;
  Peers peers_;
};

}  // namespace

HuntOutcome hunt_here(Session& session, const Backend& backend, const HuntOrder& order,
                      const fs::path& root, const HuntObserver& observer) {
  return Hunter(session, backend, order, root, observer).run();
}

}  // namespace opcliff
