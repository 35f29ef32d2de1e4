#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "cli/commands.h"
#include "cli/hunt_summary.h"
#include "kernel/searched.h"
#include "report/terminal.h"
#include "session/kernel_check.h"
#include "support/text.h"
#include "worker/kernel_file.h"

namespace opcliff {
namespace {

/// A hunt may run 3% past its time, and this command ends within its budget.
constexpr double kSearchedShare = 0.95;
/// However long the kernel takes to load, as one that is compiled first may.
constexpr double kLeastSearchedShare = 0.6;
/// A case's time limit covers compiling and tuning, and must leave time to explain a hang.
constexpr double kShareOfATimeLimit = 0.25;
constexpr double kLeastTimeLimit = 10;
/// Each job has two workers that load the kernel, and on a GPU both make a context there.
constexpr int kMostKernelJobs = 8;

struct KernelFlags {
  std::string kernel, findings = "findings", budget = "1m", summary;
  KernelOptions options;
  std::optional<int64_t> cases;
  EngineOptions engine;
  OutputOptions output;

  explicit KernelFlags(const Flags& flags) {
    flags.required(
        "kernel", kernel, "KERNEL",
        "file:PATH::FUNCTION that returns (kernel, reference, example_inputs); or a file "
        "in KernelBench's form");
    flags.choice("--device", options.device, {"cpu", "cuda", "mps"},
                 "Where the kernel runs (default: where the example is)");
    flags.text("--budget", budget, "TIME", "How long to search (default: 1m)");
    flags.text("--findings", findings, "DIR", "Where each fault's folder goes (default: findings)");
    flags.texts(
        "--assume", options.assumptions, "LINE",
        "Narrow the valid inputs, as in 'x.shape[-1] % 8 == 0' or 'x.layout == contiguous'");
    flags.list("--may-overwrite", options.may_overwrite,
               "Inputs that the kernel uses as scratch space; upstream for those gradients");
    flags.integer("--cases", cases, 1, 1'000'000'000, "Stop searching after this many cases");
    add_flags(flags, output);
    flags.under("Results").text("--summary", summary, "FILE", "Also write the summary as JSON");
    add_flags(flags, engine);
  }
};

std::string searched_text(const OpenedKernel& kernel, const Searched& searched) {
  std::string text =
      fmt::format("searched {} on {}:\n", kernel.backend.space->example.steps[0].name,
                  kernel.backend.device) +
      searched.text();
  for (const std::string& remark : kernel.remarks) text += "  " + remark + "\n";
  return text;
}

void write_summary(const fs::path& file, const Recorder& recorder, const std::string& text,
                   int status, int64_t compared) {
  std::vector<std::string> folders;
  for (const auto& [id, kept] : recorder.findings()) folders.push_back(fs::absolute(kept.folder));
  write_file(file, dump({{"format", 1},
                         {"ok", status == 0},
                         {"compared", compared},
                         {"findings", folders},
                         {"text", text}}) +
                       "\n");
}

int check_kernel(const KernelFlags& given) {
  const auto began = Clock::now();
  KernelOptions options = given.options;
  options.budget_seconds = parse_seconds(given.budget);
  options.path = kernel_path(given.kernel);
  options.demands = given.engine.demands();
  if (!given.output.shard.empty())
    throw Error("a kernel has no shards; give each machine its own --seed");
  check_findings_folder(given.findings);
  auto outputs = outputs_of(given.output);
  if (!given.summary.empty()) outputs["--summary"] = given.summary;
  refuse_overwriting({options.path.substr(5, options.path.rfind("::") - 5)}, outputs);
  Recorder recorder(given.output, command_line(), {.results = false});
  Settings settings = given.engine.settings();
  settings.kernel = options.path;
  if (!given.engine.jobs) settings.jobs = std::min(settings.jobs, kMostKernelJobs);
  if (!given.engine.timeout) {
    settings.timeout_seconds = std::clamp(kShareOfATimeLimit * options.budget_seconds,
                                          kLeastTimeLimit, settings.timeout_seconds);
  }
  // The seed picks the cases. Their values then come from the seed that a saved suite gets.
  HuntOrder order{.seed = std::exchange(settings.seed, 0),
                  .most_cases = given.cases.value_or(INT64_MAX)};
  Session session(given.engine, settings);

  std::optional<Progress> progress(std::in_place, 0);
  const OpenedKernel kernel = open_kernel(
      session, options, [&](const std::string& activity) { progress->set_activity(activity); });
  Searched searched(*kernel.backend.space);
  order.on_case = [&](const Case& c, const Result& result) { searched.add(c, result); };
  const auto deadline =
      after(std::max(kSearchedShare * options.budget_seconds - seconds_since(began),
                     kLeastSearchedShare * options.budget_seconds));
  const std::vector<HuntedBackend> hunted = run_hunt(session, nullptr, {kernel.backend}, order,
                                                     deadline, given.findings, recorder, *progress);
  progress.reset();
  const bool complete = hunted.back().outcome.complete;
  const int status = recorder.finish(complete);
  const std::string text = findings_text(recorder, hunted) + searched_text(kernel, searched) +
                           loose_ends_text(hunted.back()) +
                           hunt_totals_text(recorder, hunted, seconds_since(began));
  print(stdout, text);
  if (!given.summary.empty())
    write_summary(given.summary, recorder, text, status, searched.compared());
  if (!complete) print_how_to_resume(given.output);
  return status;
}

}  // namespace

Action define_kernel(const Flags& flags) {
  return [given = std::make_shared<KernelFlags>(flags)] { return check_kernel(*given); };
}

}  // namespace opcliff
