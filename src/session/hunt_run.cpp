#include "session/hunt_run.h"

#include <fmt/format.h>

#include "report/terminal.h"
#include "session/remote_hunt.h"
#include "space/kernel_space.h"
#include "support/hash.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// A pack's failure is in none of its cases' results, so a resumed hunt must run those again.
void forget_failing_packs(std::map<std::string, Result>& earlier) {
  std::set<std::string> ids;
  for (const auto& [key, result] : earlier) {
    ids.insert(result.members.begin(), result.members.end());
  }
  std::erase_if(earlier, [&](const auto& each) { return ids.contains(each.second.case_id); });
}

/// All kernels share their backends' names.
bool is_of_another_kernel(const Finding& finding, const Backend& backend) {
  return backend.space != nullptr &&
         !(finding.reduced.steps.size() == 1 &&
           finding.reduced.steps[0].name == backend.space->example.steps[0].name &&
           backend.space->form_of(finding.reduced) != nullptr);
}

/// Connects the hunts on each backend to the recorder.
class HuntRecorder {
 public:
  HuntRecorder(Recorder& recorder, const HuntOrder& order, const fs::path& root,
               const std::vector<Backend>& backends)
      : recorder_(recorder), order_(order), root_(root) {
    RunRecord run{
        0, "hunt",
        fmt::format("{} {} {}{}{}", order.seed, join(order.territory.patterns, ","),
                    recorder.options().shard, order.territory.demands.gradients ? " grad" : "",
                    order.territory.pieces.empty()
                        ? ""
                        : " " + digest(suite_text(order.territory.pieces)))};
    if (const auto& space = backends.at(0).space) run.subject += target_of(space->example.steps[0]);
    for (const RunRecord& each : recorder.resumable(run)) {
      if (!earlier_.empty()) break;
      recorder.store().for_results(each.id, [&](StoredResult stored) {
        earlier_[stored.result.backend].emplace(stored.key, std::move(stored.result));
      });
    }
    if (recorder.options().resume && earlier_.empty())
      warn("the store has no such hunt to resume; starting afresh");
    recorder.begin(run, names_of(backends));
  }

  /// The order, with what is known and what an earlier run did.
  HuntOrder order_for(const Backend& backend, double seconds) {
    HuntOrder order = order_;
    order.seconds = seconds;
    order.earlier = std::move(earlier_[backend.name]);
    forget_failing_packs(order.earlier);
    order.known = recorder_.known().findings_on(backend.name);
    if (recorder_.options().resume) order.resumed = load_findings(root_);
    std::erase_if(order.resumed, [&](const auto& each) {
      return each.second.backend.name != backend.name || is_of_another_kernel(each.second, backend);
    });
    std::erase_if(order.known,
                  [&](const Finding& each) { return is_of_another_kernel(each, backend); });
    for (const auto& [folder, finding] : order.resumed) recorder_.add_finding(folder);
    return order;
  }

  HuntObserver observer(Progress& progress) {
    HuntObserver observer;
    observer.on_result = [this](const std::string& key, const Result& result,
                                const Json& environment) {
      recorder_.add({key, position_++, recorder_.environment_id(environment), result});
      HuntedBackend& hunted = hunted_[result.backend];
      if (result.verdict == Verdict::inconclusive) hunted.inconclusive.push_back(result);
      if (result.case_id.starts_with(kKnownCasePrefix) && is_fault(result.verdict))
        ++hunted.still_known;
    };
    observer.on_removed = [this](const fs::path& folder) {
      recorder_.remove_finding(folder.filename());
    };
    observer.on_saved = [this, &progress](const fs::path& folder, const fs::path& former) {
      const bool is_new = former.empty() && !recorder_.findings().contains(folder.filename());
      const std::string title = recorder_.add_finding(folder).finding.title;
      if (!former.empty() && former != folder) recorder_.remove_finding(former.filename());
      if (is_new) progress.announce("found: " + title);
    };
    observer.say = [&progress](const std::string& activity) { progress.set_status(activity); };
    return observer;
  }

  HuntedBackend conclude(const Backend& backend, HuntOutcome outcome) {
    HuntedBackend hunted = std::move(hunted_[backend.name]);
    hunted.name = backend.name;
    if (!hunted.inconclusive.empty()) recorder_.add_unexplained(Verdict::inconclusive);
    for (const Verdict verdict : outcome.unexplained_verdicts) recorder_.add_unexplained(verdict);
    if (!outcome.unexplained.empty()) {
      hunted.unexplained_file =
          state_folder() / "leads" /
          fmt::format("{}-{}.yaml", recorder_.run_id(), digest(backend.name).substr(0, 6));
      make_folder(hunted.unexplained_file.parent_path());
      save_suite(hunted.unexplained_file, outcome.unexplained);
    }
    hunted.outcome = std::move(outcome);
    return hunted;
  }

 private:
  Recorder& recorder_;
  const HuntOrder& order_;
  const fs::path& root_;
  /// By backend, and by key.
  std::map<std::string, std::map<std::string, Result>> earlier_;
  std::map<std::string, HuntedBackend> hunted_;
  int64_t position_ = 0;
};

}  // namespace

std::vector<HuntedBackend> run_hunt(Session& session, Cluster* cluster,
                                    const std::vector<Backend>& backends, const HuntOrder& order,
                                    Clock::time_point deadline, const fs::path& root,
                                    Recorder& recorder, Progress& progress) {
  for (const Backend& backend : backends) {
    progress.set_activity("starting " + backend.name);
    if (cluster == nullptr) session.pool().device_of(backend);
  }
  HuntRecorder run(recorder, order, root, backends);
  const HuntObserver observer = run.observer(progress);
  std::vector<HuntedBackend> hunted;
  if (cluster != nullptr) {
    std::vector<HuntOrder> orders;
    for (const Backend& backend : backends)
      orders.push_back(run.order_for(backend, -seconds_since(deadline)));
    std::vector<HuntOutcome> outcomes = hunt_on_cluster(*cluster, backends, orders, root, observer);
    for (size_t i = 0; i < backends.size(); ++i)
      hunted.push_back(run.conclude(backends[i], std::move(outcomes[i])));
    return hunted;
  }
  for (const Backend& backend : backends) {
    const double seconds =
        -seconds_since(deadline) / static_cast<double>(backends.size() - hunted.size());
    hunted.push_back(run.conclude(
        backend, hunt_here(session, backend, run.order_for(backend, seconds), root, observer)));
    if (!hunted.back().outcome.complete) break;
  }
  return hunted;
}

}  // namespace opcliff
