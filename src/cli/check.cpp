#include <fmt/format.h>

#include "cli/commands.h"
#include "process/interrupt.h"
#include "report/finding_report.h"
#include "report/progress.h"
#include "report/terminal.h"
#include "report/wording.h"
#include "session/findings.h"
#include "session/model_check.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr double kModelTimeoutSeconds = 600;

struct CheckFlags {
  ModelOptions model;
  std::string findings = "findings", budget = "10m", recording;
  std::vector<std::string> backends;
  EngineOptions engine;
  OutputOptions output;

  explicit CheckFlags(const Flags& flags) {
    add_flags(flags, model);
    flags.list("--backends", backends, "Such as onnx_cpu_fp32; `opcliff backends` lists them",
               true);
    flags.text("--findings", findings, "DIR", "Where each fault's folder goes (default: findings)");
    flags.text("--budget", budget, "TIME",
               "For finding the faults on each backend; 0 gives verdicts only (default: 10m)");
    flags.text("--recording", recording, "FILE",
               "Calls of the module that MODEL was exported from, as opcliff.check saves them");
    add_flags(flags, output);
    add_flags(flags, engine);
  }
};

std::string verdict_line(const Result& result, const Model& model) {
  // What was left out, and what to change, is too long for a headline.
  std::string what = result.verdict == Verdict::inconclusive ? one_line(result.message, 2000)
                                                             : headline_with_rate(result);
  if (result.verdict == Verdict::pass && !model.graph.steps.empty())
    what = plural(std::ssize(model.graph.steps), "operator") + (what.empty() ? "" : "; " + what);
  return fmt::format("{}  {}  {}\n", verdict_label(result.verdict, 0, stdout),
                     one_line(result.backend, 300), what);
}

CheckObserver printing_above(Progress& progress) {
  CheckObserver observer;
  observer.begin = [&](const std::string& activity) { progress.set_activity(activity); };
  observer.say = [&](const std::string& activity) { progress.set_status(activity); };
  observer.show = [&](const std::string& text) { progress.print_above(text); };
  observer.on_verdict = [&](const Result& result, const Model& model) {
    progress.print_above(verdict_line(result, model));
  };
  observer.on_variant = [&](const Result& result) {
    progress.print_above(
        fmt::format("also tried {}: {}\n\n", one_line(result.backend, 300), name(result.verdict)));
  };
  observer.on_finding = [&](const Finding& finding, const fs::path& folder) {
    progress.print_above(fmt::format("\n{}{:<11} {}\n", finding_summary(finding), "report",
                                     (folder / "report.md").string()));
  };
  observer.on_declined = [&](const Site& site, const Result& why) {
    progress.print_above(
        fmt::format("declines    {}: {}\n", site_text(site), one_line(headline(why), 200)));
  };
  return observer;
}

int check(const CheckFlags& given) {
  const auto began = Clock::now();
  const bool verdicts_only = given.budget.find_first_not_of("0.s") == std::string::npos;
  const CheckOrder order{given.model.path,
                         given.model.inputs,
                         given.recording,
                         given.findings,
                         verdicts_only ? 0 : parse_seconds(given.budget),
                         given.engine.as_words(),
                         given.engine.demands()};
  const auto [shard, shards] = given.output.shard_of();
  check_findings_folder(given.findings);
  std::vector<fs::path> inputs = given.model.files();
  if (!given.recording.empty()) inputs.emplace_back(given.recording);
  refuse_overwriting(inputs, outputs_of(given.output));
  Recorder recorder(given.output, command_line(), {});
  Settings settings = given.engine.settings();
  if (!given.engine.timeout) settings.timeout_seconds = kModelTimeoutSeconds;
  Session session(given.engine, settings);
  std::vector<Backend> backends = resolve_all(
      given.backends, [&](const std::string& name) { return session.registry.resolve(name); });
  size_t place = 0;
  std::erase_if(backends, [&, own = shard, count = shards](const Backend&) {
    return place++ % count != own;
  });
  if (backends.empty()) throw Error("this shard has no backend to run on");

  std::optional<Progress> progress(std::in_place, 0);
  ModelCheck run(session, recorder, order, printing_above(*progress), backends);
  bool complete = true;
  try {
    for (const Backend& backend : backends) run.check_on(backend);
  } catch (const Interrupted&) {
    complete = false;
  }
  const int status = recorder.finish(complete);
  progress.reset();
  print(stdout, recorder.summary().totals_text(seconds_since(began)) + recorder.gate().text());
  return status;
}

}  // namespace

Action define_check(const Flags& flags) {
  return [given = std::make_shared<CheckFlags>(flags)] { return check(*given); };
}

}  // namespace opcliff
