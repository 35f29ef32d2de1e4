#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/remote_hunt.h"
#include "gate/known_failures.h"
#include "report/progress.h"
#include "report/summary.h"
#include "report/terminal.h"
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
  ClusterFlags cluster;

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
    cluster.add_to(flags);
  }
};

std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t kShown = 6;
  const std::string first =
      join({names.begin(), names.begin() + static_cast<ptrdiff_t>(std::min(names.size(), kShown))},
           ", ");
  return names.size() > kShown ? fmt::format("{} and {} more", first, names.size() - kShown)
                               : first;
}

std::string coverage_text(const std::string& backend, const HuntOutcome& outcome) {
  const Coverage& coverage = outcome.coverage;
  std::string text = fmt::format(
      "{}: tried {} of {} operators, layers and chains, at {} of their {} edges\n  also {} with a "
      "symbolic axis, and {}\n",
      backend, with_commas(coverage.subjects_tried), with_commas(coverage.subjects),
      with_commas(coverage.pairs_tried), with_commas(coverage.pairs),
      plural(coverage.symbolic_cases, "case"), plural(coverage.opinfo_cases, "OpInfo sample"));
  if (outcome.too_slow > 0) {
    text += fmt::format("  {} ran past --timeout-s, which is no proof of a hang\n",
                        plural(outcome.too_slow, "case"));
  }
  if (outcome.unfinished > 0) {
    text += fmt::format("  no time to finish {}; --resume goes on with them\n",
                        plural(outcome.unfinished, "finding"));
  }
  if (!coverage.edges_left.empty())
    text += "  never reached: " + some_of(coverage.edges_left) + "\n";
  if (!coverage.unsupported.empty())
    text += "  never compared: " + some_of(coverage.unsupported) + "\n";
  if (!outcome.opinfo_problem.empty()) text += "  " + outcome.opinfo_problem + "\n";
  return text;
}

/// The cases of one backend that ran, and proved nothing.
struct InconclusiveCases {
  int64_t count = 0;
  std::set<std::string> ops;
  std::string example;

  void add(const Result& result) {
    if (count++ == 0) example = one_line(result.case_id + ": " + headline(result), 300);
    for (const std::string& op : result.ops) ops.emplace(base_name(op));
  }
  std::string text() const {
    if (count == 0) return {};
    return fmt::format(
        "  inconclusive, and so no sign that all is well: {}, of {}\n    such as {}\n",
        plural(count, "case"), some_of({ops.begin(), ops.end()}), example);
  }
};

/// A pack's failure is in none of its cases' results, so a resumed hunt must run those again.
void forget_failing_packs(std::map<std::string, Result>& earlier) {
  std::set<std::string> ids;
  for (const auto& [key, result] : earlier) {
    if (!result.case_id.starts_with("pack:")) continue;
    for (std::string& id : split(result.case_id.substr(5), '+')) ids.insert(std::move(id));
  }
  std::erase_if(earlier, [&](const auto& each) { return ids.contains(each.second.case_id); });
}

/// One `opcliff hunt`: what it keeps in the store, and what it prints.
class HuntRun {
 public:
  HuntRun(const HuntFlags& given, const KnownFailures& known, const std::vector<Backend>& backends,
          uint64_t seed)
      : given_(given), known_(known), store_(given.output.store_path()), summary_(backends) {
    const std::string subject =
        fmt::format("{} {} {}", seed, join(given.ops, ","), given.output.shard);
    for (const RunRecord& run : given.output.resume ? store_.runs() : std::vector<RunRecord>()) {
      if (run.command != "hunt" || run.subject != subject || !earlier_.empty()) continue;
      store_.for_results(run.id, [&](StoredResult stored) {
        earlier_[stored.result.backend].emplace(stored.key, std::move(stored.result));
      });
    }
    if (given.output.resume && earlier_.empty())
      warn("the store has no such hunt to resume; starting afresh");
    if (!given.output.results.empty()) results_.emplace(given.output.results).clear();
    run_ = store_.begin_run({0, "hunt", subject}, command_line());
  }

  /// The order, with what is known and what an earlier run did.
  HuntOrder filled_in(HuntOrder order, const Backend& backend) {
    order.earlier = std::move(earlier_[backend.name]);
    forget_failing_packs(order.earlier);
    order.known = known_.findings_on(backend.name);
    for (LoadedFinding& loaded :
         given_.output.resume ? load_findings(given_.findings) : std::vector<LoadedFinding>()) {
      if (loaded.json.value("backend", "") != backend.name) continue;
      keep(loaded.folder);
      order.resumed.push_back(std::move(loaded));
    }
    return order;
  }

  HuntObserver observer(Progress& progress) {
    HuntObserver observer;
    observer.on_result = [this](const std::string& key, const Result& result,
                                const Json& environment) {
      if (environment != environment_.first)
        environment_ = {environment, store_.add_environment(environment)};
      store_.add_result(run_, {key, position_++, environment_.second, result});
      summary_.add(result, position_);
      gate_.add(result);
      if (result.verdict == Verdict::inconclusive) inconclusive_[result.backend].add(result);
      still_known_ +=
          result.case_id.starts_with(kKnownCasePrefix) && is_fault(result.verdict) ? 1 : 0;
      if (results_) results_->add(dump(to_json(result)));
    };
    observer.on_removed = [this](const fs::path& folder) { drop(folder); };
    observer.on_saved = [this, &progress](const fs::path& folder, const fs::path& former) {
      const bool is_new = former.empty() && !listed_.contains(folder.filename());
      const std::string title = keep(folder).title;
      if (!former.empty() && former != folder) drop(former);
      if (is_new) progress.announce("found: " + title);
    };
    observer.say = [&progress](const std::string& activity) { progress.set_status(activity); };
    return observer;
  }

  void add(const Backend& backend, const HuntOutcome& outcome) {
    complete_ = complete_ && outcome.complete;
    for (const auto& [name, tally] : outcome.findings) {
      if (listed_.contains(name)) listed_[name].tally = tally;
    }
    coverage_ += coverage_text(backend.name, outcome) + inconclusive_[backend.name].text();
    if (inconclusive_[backend.name].count > 0) unexplained_.insert(Verdict::inconclusive);
    if (outcome.leads.empty()) return;
    unexplained_.insert(outcome.lead_verdicts.begin(), outcome.lead_verdicts.end());
    const fs::path file = state_folder() / "leads" /
                          fmt::format("{}-{}.yaml", run_, digest(backend.name).substr(0, 6));
    make_folder(file.parent_path());
    save_suite(file, outcome.leads);
    coverage_ +=
        fmt::format("  no time to explain {}; they are in {}, and --resume goes on with them\n",
                    plural(std::ssize(outcome.leads), "more failing case"), file.string());
  }

  bool is_complete() const { return complete_; }

  int finish(double seconds, const std::set<Verdict>& failing) {
    store_.end_run(run_, complete_ ? "complete" : "interrupted");
    std::vector<Listed> ranked;
    for (const auto& [name, each] : listed_) ranked.push_back(each);
    std::ranges::stable_sort(ranked, {}, [](const Listed& each) {
      return std::pair(each.tally.urgency, -each.tally.cases);
    });
    std::string text;
    std::set<Verdict> found = unexplained_;
    for (const Listed& each : ranked) {
      text += fmt::format("{}  {}{}\n       {}{}\n", verdict_label(each.verdict, 5, stdout),
                          each.known ? "(known) " : "", each.title,
                          (each.folder / "report.md").string(),
                          each.tally.cases > 0 ? ", " + plural(each.tally.cases, "case") : "");
      if (const auto& others = each.tally.also_in; !others.empty())
        text += fmt::format("       also through {}\n", join({others.begin(), others.end()}, ", "));
      if (each.rate) {
        text += fmt::format("       unstable: it failed in {} of {} runs\n", each.rate->failures,
                            each.rate->runs);
      }
      if (!each.known) found.insert(each.verdict);
    }
    text += fmt::format("{}{}{}; {}", text.empty() ? "" : "\n", coverage_,
                        plural(std::ssize(ranked), "finding"), summary_.totals_text(seconds));
    if (still_known_ > 0)
      text += fmt::format("still there: {}\n", plural(still_known_, "known fault"));
    print(stdout, text + gate_.fixed_text());
    if (!complete_) {
      print(stdout, "interrupted; to go on: " + resume_command(given_.output.resume) + "\n");
      return 130;
    }
    const bool fails =
        std::ranges::any_of(found, [&](Verdict verdict) { return failing.contains(verdict); });
    return fails || (!failing.empty() && !summary_.backends_with_nothing_compared().empty()) ? 1
                                                                                             : 0;
  }

 private:
  struct Listed {
    fs::path folder;
    std::string title;
    Verdict verdict = Verdict::wrong;
    bool known = false;
    std::optional<Rate> rate;
    HuntOutcome::Tally tally;
  };

  const Listed& keep(const fs::path& folder) {
    const StoredFinding finding = StoredFinding::read(folder);
    store_.put_finding(run_, finding);
    const Result result = result_from_json(finding.facts.at("result"));
    return listed_[finding.name] = {folder, finding.facts.at("title"), result.verdict,
                                    known_.has(finding), result.rate};
  }

  void drop(const fs::path& folder) {
    store_.remove_finding(run_, folder.filename());
    listed_.erase(folder.filename());
  }

  const HuntFlags& given_;
  const KnownFailures& known_;
  Gate gate_{known_, {}};
  Store store_;
  Summary summary_;
  /// By backend, and by key.
  std::map<std::string, std::map<std::string, Result>> earlier_;
  std::optional<LineFile> results_;
  /// That of the last result, and its number in the store.
  std::pair<Json, int64_t> environment_;
  int64_t run_ = 0, position_ = 0, still_known_ = 0;
  std::map<std::string, Listed> listed_;
  std::map<std::string, InconclusiveCases> inconclusive_;
  /// The verdicts that count towards the exit status, and have no finding.
  std::set<Verdict> unexplained_;
  std::string coverage_;
  bool complete_ = true;
};

int hunt(const HuntFlags& given) {
  const auto began = Clock::now();
  const double budget = parse_seconds(given.budget);
  const std::set<Verdict> failing = given.output.failing_verdicts();
  const auto [shard, shards] = given.output.shard_of();
  check_findings_folder(given.findings);
  refuse_overwriting({}, {{"--store", given.output.store_path()},
                          {"--results", given.output.results},
                          {"--known", given.output.known}});
  const KnownFailures known(given.output.known);
  Settings settings = given.engine.settings();
  if (!given.engine.timeout) settings.timeout_seconds = kTimeoutSeconds;
  // The seed picks the cases. Their values then come from the seed that a saved suite gets.
  HuntOrder order{{given.ops, shard, shards},
                  std::exchange(settings.seed, 0),
                  0,
                  given.cases.value_or(INT64_MAX)};
  order.territory.check();
  Session session(given.engine, settings);
  const auto cluster = session.connect(given.cluster, given.engine);
  const std::vector<Backend> backends =
      resolve_with_variants(given.backends, [&](const std::string& name) {
        return cluster ? cluster->resolve(name) : session.registry.resolve(name);
      });

  std::optional<Progress> progress(std::in_place, 0);
  for (const Backend& backend : backends) {
    progress->set_activity("starting " + backend.name);
    if (!cluster) session.runner.pool().device_of(backend);
  }
  HuntRun run(given, known, backends, order.seed);
  const HuntObserver observer = run.observer(*progress);
  if (cluster) {
    order.seconds = budget - seconds_since(began);
    std::vector<HuntOrder> orders;
    for (const Backend& backend : backends) orders.push_back(run.filled_in(order, backend));
    const std::vector<HuntOutcome> outcomes =
        hunt_on_cluster(*cluster, backends, orders, given.findings, observer);
    for (size_t i = 0; i < backends.size(); ++i) run.add(backends[i], outcomes[i]);
  }
  for (size_t i = 0; !cluster && i < backends.size() && run.is_complete(); ++i) {
    order.seconds = (budget - seconds_since(began)) / static_cast<double>(backends.size() - i);
    run.add(backends[i], hunt_here(session, backends[i], run.filled_in(order, backends[i]),
                                   given.findings, observer));
  }
  progress.reset();
  return run.finish(seconds_since(began), failing);
}

}  // namespace

Action define_hunt(const Flags& flags) {
  return [given = std::make_shared<HuntFlags>(flags)] { return hunt(*given); };
}

}  // namespace opcliff
