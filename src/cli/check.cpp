#include <fmt/format.h>

#include "cli/commands.h"
#include "model/check_report.h"
#include "model/fitting.h"
#include "report/finding_report.h"
#include "report/progress.h"
#include "report/terminal.h"
#include "report/wording.h"
#include "session/findings.h"
#include "session/model_check.h"
#include "support/interrupt.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr double kModelTimeoutSeconds = 600, kLanguageModelTimeoutSeconds = 3600;

struct CheckFlags {
  ModelOptions model;
  std::string findings = "findings", budget = "10m", recording, artifact, float_model;
  std::string prompt, cache = "auto";
  std::optional<int64_t> decode_steps;
  std::vector<std::string> backends;
  EngineOptions engine;
  OutputOptions output;

  explicit CheckFlags(const Flags& flags) {
    add_flags(flags, model);
    flags.list("--backends", backends, "Such as onnx_cpu_fp32; `opcliff backends` lists them");
    flags.text("--artifact", artifact, "FILE",
               "Run this .onnx, .pte, .tflite, .xml or .mlpackage as it is, with no conversion");
    flags.text("--float", float_model, "MODEL",
               "The model before it was quantised, to show what quantising has cost");
    flags.text("--findings", findings, "DIR", "Where each fault's folder goes (default: findings)");
    flags.text("--budget", budget, "TIME",
               "For finding the faults on each backend; 0 gives verdicts only (default: 10m)");
    flags.text("--recording", recording, "FILE",
               "Calls of the module that MODEL was exported from, as opcliff.check saves them");
    const Flags language = flags.under("Language models (MODEL is hf:NAME, or a folder)");
    language.text("--prompt", prompt, "TEXT", "What the first call reads");
    language.integer("--decode-steps", decode_steps, 1, 256,
                     "Calls of one token each, after the prompt (default: 8)");
    language.choice("--cache", cache, {"auto", "buffers", "inputs"},
                    "Where keys and values are kept (default: buffers, if the backend keeps them)");
    add_flags(flags, output);
    add_flags(flags, engine);
  }
};

CheckObserver printing_above(Progress& progress, CheckSummary& summary) {
  CheckObserver observer;
  observer.begin = [&](const std::string& activity) { progress.set_activity(activity); };
  observer.say = [&](const std::string& activity) { progress.set_status(activity); };
  observer.show = [&](const std::string& text) { progress.print_above(text); };
  observer.on_verdict = [&](const Result& result, const Model& model) {
    summary.add(result);
    progress.print_above(verdict_line(result, std::ssize(model.graph.steps), stdout));
  };
  observer.on_variant = [&](const Result& result) {
    progress.print_above(
        fmt::format("also tried {}: {}\n\n", one_line(result.backend, 300), name(result.verdict)));
  };
  observer.on_finding = [&](const Finding& finding, const fs::path& folder) {
    summary.add(finding, folder);
    progress.print_above(fmt::format("\n{}{:<11} {}\n", finding_summary(finding), "report",
                                     (folder / "report.md").string()));
  };
  observer.on_declined = [&](const Site& site, const Result& why) {
    progress.print_above(
        fmt::format("declines    {}: {}\n", site_text(site), one_line(headline(why), 200)));
  };
  return observer;
}

/// Throws Error on flags that do not go together.
CheckOrder order_of(const CheckFlags& given) {
  const bool verdicts_only = given.budget.find_first_not_of("0.s") == std::string::npos;
  const std::string& model = given.model.path;
  CheckOrder order{model,
                   given.model.inputs,
                   given.recording,
                   given.findings,
                   verdicts_only ? 0 : parse_seconds(given.budget),
                   given.engine.as_words(),
                   given.engine.demands(),
                   given.artifact,
                   given.float_model,
                   {given.prompt, given.decode_steps.value_or(Decoding().steps),
                    given.cache == "auto" ? "" : given.cache}};
  if (!given.engine.memory_limit.empty())
    order.memory_limit = parse_bytes(given.engine.memory_limit);
  // A shell completes the name of an .mlpackage with a slash.
  while (order.artifact.size() > 1 && order.artifact.ends_with('/')) order.artifact.pop_back();
  if (!order.artifact.empty() && !fs::exists(order.artifact))
    throw Error(fmt::format("--artifact names {}, and there is no such file", order.artifact));
  if (given.backends.empty() && order.artifact.empty())
    throw Error("--backends is required, unless --artifact names a file");
  if (!is_language_model(model) &&
      (!given.prompt.empty() || given.decode_steps || given.cache != "auto"))
    throw Error(
        "--prompt, --decode-steps and --cache are for a MODEL that is hf:NAME or its folder");
  if (is_language_model(model) && !order.inputs.empty())
    throw Error("a language model takes --prompt, and not --inputs");
  return order;
}

int check(const CheckFlags& given) {
  const auto began = Clock::now();
  const CheckOrder order = order_of(given);
  const auto [shard, shards] = given.output.shard_of();
  check_findings_folder(given.findings);
  std::vector<fs::path> inputs = given.model.files();
  for (const std::string& each : {given.recording, order.artifact, given.float_model}) {
    if (!each.empty()) inputs.emplace_back(each);
  }
  refuse_overwriting(inputs, outputs_of(given.output));
  Recorder recorder(given.output, command_line(), {});
  Settings settings = given.engine.settings();
  if (!given.engine.timeout) {
    settings.timeout_seconds =
        is_language_model(order.model) ? kLanguageModelTimeoutSeconds : kModelTimeoutSeconds;
  }
  // What is shown of a model's loss must be of its own inputs' ranges.
  settings.calibration = 1;
  Session session(given.engine, settings);
  std::vector<std::string> names = given.backends;
  if (names.empty()) names = {backend_for_file(order.artifact, session.registry.all()).name};
  std::vector<Backend> backends =
      resolve_all(names, [&](const std::string& name) { return session.registry.resolve(name); });
  size_t place = 0;
  std::erase_if(backends, [&, own = shard, count = shards](const Backend&) {
    return place++ % count != own;
  });
  if (backends.empty()) throw Error("this shard has no backend to run on");

  CheckSummary summary;
  std::optional<Progress> progress(std::in_place, 0);
  ModelCheck run(session, recorder, order, printing_above(*progress, summary), backends);
  bool complete = true;
  try {
    for (const Backend& backend : backends) run.check_on(backend);
  } catch (const Interrupted&) {
    complete = false;
  }
  const int status = recorder.finish(complete);
  progress.reset();
  const std::string next =
      summary.next_command(command_line(), order.seconds > 0 || !order.artifact.empty());
  print(stdout, summary.text(stdout) + recorder.summary().totals_text(seconds_since(began)) +
                    recorder.gate().text() + (next.empty() ? "" : "next: " + next + "\n"));
  return status;
}

}  // namespace

Action define_check(const Flags& flags) {
  return [given = std::make_shared<CheckFlags>(flags)] { return check(*given); };
}

}  // namespace opcliff
