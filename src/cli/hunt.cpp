#include "hunt/hunt.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "cli/commands.h"
#include "cli/findings.h"
#include "graph/wire.h"
#include "process/interrupt.h"
#include "report/progress.h"
#include "report/summary.h"
#include "report/terminal.h"
#include "report/wording.h"
#include "run/environment.h"
#include "store/store.h"
#include "support/hash.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr double kTimeoutSeconds = 60;

struct HuntFlags {
  std::vector<std::string> backends, ops;
  std::string findings = "findings", budget = "10m";
  std::optional<int64_t> cases;
  EngineFlags engine;
  OutputFlags output;

  explicit HuntFlags(const Flags& flags) {
    flags.list("--backends", backends, "Such as onnx_cpu_fp32; they share the budget equally",
               true);
    flags.text("--budget", budget, "TIME", "How long to hunt (default: 10m)");
    flags.text("--findings", findings, "DIR", "Where each fault's folder goes (default: findings)");
    flags.list("--ops", ops,
               "Only these operators and layers, as globs: aten::sum*,torch.nn.Conv*");
    flags.integer("--cases", cases, 1, 1'000'000'000,
                  "Stop searching a backend after this many cases");
    output.add_to(flags);
    engine.add_to(flags);
  }
};

struct Listed {
  int urgency;
  Verdict verdict;
  std::string title;
  int64_t cases;
  fs::path folder;
};

/// One `opcliff hunt`.
class HuntRun {
 public:
  HuntRun(const HuntFlags& given, Session& session, const std::vector<Backend>& backends,
          uint64_t seed)
      : given_(given), session_(session), store_(given.output.store_path()), summary_(backends) {
    const std::string subject =
        fmt::format("{} {} {}", seed, join(given.ops, ","), given.output.shard);
    for (const RunRecord& run : given.output.resume ? store_.runs() : std::vector<RunRecord>()) {
      if (run.command != "hunt" || run.subject != subject || !earlier_.empty()) continue;
      store_.for_results(run.id, [&](StoredResult stored) {
        earlier_.emplace(stored.key, std::move(stored.result));
      });
    }
    if (given.output.resume && earlier_.empty())
      warn("the store has no such hunt to resume; starting afresh");
    if (!given.output.results.empty()) results_.emplace(given.output.results).clear();
    run_ = store_.begin_run({0, "hunt", subject}, command_line());
  }

  /// False if it was interrupted.
  bool hunt_on(const Backend& backend, Schedule schedule, Clock::time_point deadline,
               Progress& progress) {
    const Json environment =
        describe_environment(backend, session_.runner.pool().device_of(backend));
    const int64_t environment_id = store_.add_environment(environment);
    const auto key_of = [&, text = dump(environment)](const Case& c) {
      return digest(text + c.id + content_hash(c));
    };
    std::optional<Peers> peers;
    // A script takes seconds to run, mostly on one core, so the hunt goes on meanwhile.
    std::vector<std::pair<std::string, std::shared_future<SavedFinding>>> saved;
    HuntHooks hooks;
    hooks.earlier = [&](const Case& c) {
      const auto found = earlier_.find(key_of(c));
      return found != earlier_.end() ? std::optional(found->second) : std::nullopt;
    };
    hooks.on_result = [&](const Case& c, const Result& result) {
      store_.add_result(run_, {key_of(c), position_++, environment_id, result});
      summary_.add(result, position_);
      if (results_) results_->add(dump(to_json(result)));
    };
    hooks.on_finding = [&](Finding finding) {
      if (!saved.empty()) saved.back().second.get();
      const std::string title = title_of(finding);
      progress.set_activity("found: " + title);
      saved.emplace_back(title, std::async(std::launch::async, [this, whole = std::move(finding)] {
                           return save_finding(session_, whole, given_.findings);
                         }));
    };
    hooks.say = [&](const std::string& activity) { progress.set_activity(activity); };
    hooks.peers = [&] { return peers ? *peers : peers.emplace(peers_of(session_, backend)); };

    Hunt hunt(session_.runner, backend, std::move(schedule), hooks);
    for (LoadedFinding& loaded : given_.output.resume ? load_findings(given_.findings, backend)
                                                      : std::vector<LoadedFinding>()) {
      hunt.add_known({std::move(loaded.fault), 0});
      saved.emplace_back(loaded.title, std::async(std::launch::deferred, [folder = loaded.folder] {
                           return SavedFinding{folder, true};
                         }));
    }
    bool complete = true;
    try {
      hunt.run(deadline, given_.cases.value_or(INT64_MAX));
    } catch (const Interrupted&) {
      complete = false;
    }
    for (size_t i = 0; i < saved.size(); ++i)
      complete = list(hunt.catches()[i], saved[i]) && complete;
    note_coverage(backend, hunt);
    return complete;
  }

  int finish(bool complete, double seconds, const std::set<Verdict>& failing) {
    store_.end_run(run_, complete ? "complete" : "interrupted");
    std::ranges::stable_sort(listed_, {}, &Listed::urgency);
    std::string text;
    for (const Listed& each : listed_) {
      text +=
          fmt::format("{}  {}\n       {}, {}\n", verdict_label(each.verdict, 5, stdout), each.title,
                      (each.folder / "report.md").string(), plural(each.cases, "case"));
    }
    text += fmt::format("{}{}{}; {}", text.empty() ? "" : "\n", coverage_,
                        plural(std::ssize(listed_), "finding"), summary_.totals_text(seconds));
    print(stdout, text);
    if (!complete) {
      print(stdout, "interrupted; to go on: " + resume_command(given_.output.resume) + "\n");
      return 130;
    }
    const bool found = std::ranges::any_of(
        listed_, [&](const Listed& each) { return failing.contains(each.verdict); });
    const bool unexplained = std::ranges::any_of(
        unexplained_, [&](Verdict verdict) { return failing.contains(verdict); });
    return found || unexplained ||
                   (!failing.empty() && !summary_.backends_with_nothing_compared().empty())
               ? 1
               : 0;
  }

 private:
  /// False if an interrupt kept the finding from being saved.
  bool list(const Catch& caught,
            const std::pair<std::string, std::shared_future<SavedFinding>>& saved) {
    const Result& result = caught.fault.result;
    try {
      listed_.push_back({urgency(result, caught.fault.conditions), result.verdict, saved.first,
                         caught.cases, saved.second.get().folder});
      return true;
    } catch (const Interrupted&) {
      return false;
    }
  }

  void note_coverage(const Backend& backend, const Hunt& hunt) {
    const Coverage coverage = hunt.coverage();
    const auto some = [](const std::vector<std::string>& names) {
      constexpr size_t kShown = 6;
      const std::string first = join(
          {names.begin(), names.begin() + static_cast<ptrdiff_t>(std::min(names.size(), kShown))},
          ", ");
      return names.size() > kShown ? fmt::format("{} and {} more", first, names.size() - kShown)
                                   : first;
    };
    coverage_ += fmt::format(
        "{}: tried {} of {} operators, layers and chains, at {} of their {} edges\n", backend.name,
        with_commas(coverage.subjects_tried), with_commas(coverage.subjects),
        with_commas(coverage.pairs_tried), with_commas(coverage.pairs));
    if (!coverage.edges_left.empty())
      coverage_ += "  never reached: " + some(coverage.edges_left) + "\n";
    if (!coverage.unsupported.empty())
      coverage_ += "  never compared: " + some(coverage.unsupported) + "\n";
    if (hunt.leads().empty()) return;
    std::vector<Case> cases;
    for (const Lead& lead : hunt.leads()) {
      cases.push_back(*lead.c);
      unexplained_.insert(lead.result.verdict);
    }
    const fs::path file = state_folder() / "leads" /
                          fmt::format("{}-{}.yaml", run_, digest(backend.name).substr(0, 6));
    make_folder(file.parent_path());
    save_suite(file, cases);
    coverage_ +=
        fmt::format("  no time to explain {}; they are in {}, and --resume goes on with them\n",
                    plural(std::ssize(cases), "more failing case"), file.string());
  }

  const HuntFlags& given_;
  Session& session_;
  Store store_;
  Summary summary_;
  std::map<std::string, Result> earlier_;
  std::optional<LineFile> results_;
  int64_t run_ = 0, position_ = 0;
  std::vector<Listed> listed_;
  std::set<Verdict> unexplained_;
  std::string coverage_;
};

int hunt(const HuntFlags& given) {
  const auto began = Clock::now();
  const double budget = parse_seconds(given.budget);
  const std::set<Verdict> failing = given.output.failing_verdicts();
  const auto [shard, shards] = given.output.shard_of();
  check_findings_folder(given.findings);
  refuse_overwriting({},
                     {{"--store", given.output.store_path()}, {"--results", given.output.results}});
  Settings settings = given.engine.settings();
  if (!given.engine.timeout) settings.timeout_seconds = kTimeoutSeconds;
  const Schedule schedule(given.ops, settings.seed, shard, shards);
  // The seed picks the cases. Their values then come from the seed that a saved suite gets.
  const uint64_t seed = std::exchange(settings.seed, 0);
  Session session(given.engine, settings);
  const std::vector<Backend> backends = resolve_all(
      given.backends, [&](const std::string& name) { return session.registry.resolve(name); });

  std::optional<Progress> progress(std::in_place, 0);
  for (const Backend& backend : backends) {
    progress->set_activity("starting " + backend.name);
    session.runner.pool().device_of(backend);
  }
  HuntRun run(given, session, backends, seed);
  bool complete = true;
  for (size_t i = 0; i < backends.size() && complete; ++i) {
    const double share = (budget - seconds_since(began)) / static_cast<double>(backends.size() - i);
    complete = run.hunt_on(backends[i], schedule, after(share), *progress);
  }
  progress.reset();
  return run.finish(complete, seconds_since(began), failing);
}

}  // namespace

Action define_hunt(const Flags& flags) {
  return [given = std::make_shared<HuntFlags>(flags)] { return hunt(*given); };
}

}  // namespace opcliff
