#include "hunt/hunt.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/shelf.h"
#include "graph/wire.h"
#include "process/interrupt.h"
#include "report/progress.h"
#include "report/summary.h"
#include "report/terminal.h"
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
    std::mutex turn;
    std::once_flag asked_for_peers;
    Peers peers;
    Shelf shelf(session_, given_.findings);
    HuntHooks hooks;
    hooks.earlier = [&](const Case& c) {
      const auto found = earlier_.empty() ? earlier_.end() : earlier_.find(key_of(c));
      return found != earlier_.end() ? std::optional(found->second) : std::nullopt;
    };
    hooks.on_result = [&](const Case& c, const Result& result) {
      const std::scoped_lock lock(turn);
      store_.add_result(run_, {key_of(c), position_++, environment_id, result});
      summary_.add(result, position_);
      if (results_) results_->add(dump(to_json(result)));
    };
    hooks.on_finding = [&](size_t number, const Finding& finding) {
      const bool is_new = !shelf.find(number);
      shelf.put(number, finding);
      if (is_new) progress.announce("found: " + shelf.find(number)->title);
    };
    hooks.on_merged = [&](size_t number) { shelf.remove(number); };
    hooks.say = [&](const std::string& activity) { progress.set_status(activity); };
    hooks.peers = [&] {
      std::call_once(asked_for_peers, [&] { peers = peers_of(session_, backend); });
      return peers;
    };

    OpInfo opinfo(session_.guardian, session_.installation, backend.python);
    Hunt hunt(session_.runner, backend, std::move(schedule), &opinfo, hooks);
    for (const LoadedFinding& loaded : given_.output.resume ? load_findings(given_.findings)
                                                            : std::vector<LoadedFinding>()) {
      if (loaded.json.value("backend", "") != backend.name) continue;
      shelf.adopt(hunt.add_known(loaded.fault, loaded.complete), loaded);
    }
    bool complete = true;
    try {
      hunt.run(deadline, given_.cases.value_or(INT64_MAX));
    } catch (const Interrupted&) {
      complete = false;
    }
    for (const Catch& caught : hunt.casebook().catches()) {
      const auto item = shelf.find(caught.number);
      if (!item) continue;
      const Result& result = caught.fault.result;
      listed_.push_back({urgency(result, caught.fault.reduced), result.verdict, item->title,
                         caught.reduced.cases, item->saved.folder});
    }
    note_coverage(backend, hunt);
    if (!opinfo.problem().empty()) coverage_ += "  " + opinfo.problem() + "\n";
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
    coverage_ += fmt::format("  also {} with a symbolic axis, and {}\n", plural(coverage.symbolic_cases, "case"),
                             plural(coverage.opinfo_cases, "OpInfo sample"));
    if (hunt.too_slow() > 0) {
      coverage_ += fmt::format("  {} ran past --timeout-s, which is no proof of a hang\n", plural(hunt.too_slow(), "large case"));
    }
    const auto unfinished = std::ranges::count_if(hunt.casebook().catches(), [](const Catch& each) { return each.inquiry != nullptr; });
    if (unfinished > 0) {
      coverage_ += fmt::format("  no time to finish {}; --resume goes on with them\n", plural(unfinished, "finding"));
    }
    if (!coverage.edges_left.empty())
      coverage_ += "  never reached: " + some(coverage.edges_left) + "\n";
    if (!coverage.unsupported.empty())
      coverage_ += "  never compared: " + some(coverage.unsupported) + "\n";
    if (hunt.casebook().leads().empty()) return;
    std::vector<Case> cases;
    for (const Lead& lead : hunt.casebook().leads()) {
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
  const Territory territory{given.ops, shard, shards};
  territory.check();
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
    complete = run.hunt_on(backends[i], {territory, seed, backends[i].accelerator}, after(share), *progress);
  }
  progress.reset();
  return run.finish(complete, seconds_since(began), failing);
}

}  // namespace

Action define_hunt(const Flags& flags) {
  return [given = std::make_shared<HuntFlags>(flags)] { return hunt(*given); };
}

}  // namespace opcliff
