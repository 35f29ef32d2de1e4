#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/hunt_summary.h"
#include "report/terminal.h"
#include "session/hunt_run.h"
#include "session/model_pieces.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr double kTimeoutSeconds = 60;

struct HuntFlags {
  std::vector<std::string> backends, ops;
  std::string findings = "findings", budget = "10m";
  std::optional<int64_t> cases;
  ModelOptions model;
  EngineOptions engine;
  OutputOptions output;
  ClusterAddress cluster;

  explicit HuntFlags(const Flags& flags) {
    flags.list("--backends", backends, "Such as onnx_cpu_fp32; they share the budget equally",
               true);
    flags.text("--budget", budget, "TIME", "How long to hunt (default: 10m)");
    flags.text("--findings", findings, "DIR", "Where each fault's folder goes (default: findings)");
    flags.list("--ops", ops,
               "Only these operators and layers, as globs: aten::sum*,torch.nn.Conv*");
    flags.text("--from", model.path, "MODEL",
               "Hunt on the pieces of your own model, given as to check");
    flags.texts("--inputs", model.inputs, "FILE",
                "Its inputs: .npy (once for each), .npz or .safetensors");
    flags.integer("--cases", cases, 1, 1'000'000'000,
                  "Stop searching a backend after this many cases");
    add_flags(flags, output);
    add_flags(flags, engine);
    add_flags(flags, cluster);
  }
};

std::string tried_text(const Coverage& coverage, bool of_model) {
  if (of_model) {
    return fmt::format(
        "tried {} of {} pieces of the model\n  also {} at other sizes, {} with a symbolic axis, "
        "and {} near misses",
        with_commas(coverage.subjects_tried), with_commas(coverage.subjects),
        plural(coverage.resized_cases, "case"), with_commas(coverage.symbolic_cases),
        with_commas(coverage.near_misses));
  }
  return fmt::format(
      "tried {} of {} operators, layers and chains, at {} of their {} edges\n  also {} with a "
      "symbolic axis, {} near misses of chains, and {}\n  {} at every length of tail, and {} of "
      "other parameters",
      with_commas(coverage.subjects_tried), with_commas(coverage.subjects),
      with_commas(coverage.pairs_tried), with_commas(coverage.pairs),
      plural(coverage.symbolic_cases, "case"), with_commas(coverage.near_misses),
      plural(coverage.opinfo_cases, "OpInfo sample"), plural(coverage.subjects_at_tails, "subject"),
      plural(coverage.parameter_cases, "case"));
}

std::string coverage_text(const HuntedBackend& hunted, bool of_model) {
  const HuntOutcome& outcome = hunted.outcome;
  const Coverage& coverage = outcome.coverage;
  std::string text = fmt::format("{}: {}\n", hunted.name, tried_text(coverage, of_model));
  if (!coverage.edges_left.empty())
    text += "  never reached: " + some_of(coverage.edges_left) + "\n";
  if (!coverage.unsupported.empty())
    text += "  never compared: " + some_of(coverage.unsupported) + "\n";
  if (!outcome.opinfo_problem.empty()) text += "  " + outcome.opinfo_problem + "\n";
  return text + loose_ends_text(hunted);
}

void print_hunt(const Recorder& recorder, const std::vector<HuntedBackend>& hunted, bool of_model,
                double seconds) {
  std::string text = findings_text(recorder, hunted);
  for (const HuntedBackend& each : hunted) text += coverage_text(each, of_model);
  print(stdout, text + hunt_totals_text(recorder, hunted, seconds));
}

int hunt(const HuntFlags& given) {
  const auto began = Clock::now();
  const auto deadline = after(parse_seconds(given.budget));
  const auto [shard, shards] = given.output.shard_of();
  check_findings_folder(given.findings);
  const bool of_model = !given.model.path.empty();
  if (!of_model && !given.model.inputs.empty()) throw Error("--inputs needs a model, with --from");
  refuse_overwriting(of_model ? given.model.files() : std::vector<fs::path>(),
                     outputs_of(given.output));
  Recorder recorder(given.output, command_line(), {.results = false});
  Settings settings = given.engine.settings();
  if (!given.engine.timeout) settings.timeout_seconds = kTimeoutSeconds;
  // The seed picks the cases. Their values then come from the seed that a saved suite gets.
  HuntOrder order{{given.ops, shard, shards, given.engine.demands()},
                  std::exchange(settings.seed, 0),
                  0,
                  given.cases.value_or(INT64_MAX)};
  Session session(given.engine, settings);
  if (of_model) {
    order.territory.pieces =
        cut_model(session, given.model.path, given.model.inputs, {4, 8}).pieces;
    if (order.territory.pieces.empty())
      throw Error(given.model.path + " has no operator on tensors to hunt on");
  }
  order.territory.check();
  const auto cluster = session.connect(given.cluster, given.engine);
  const std::vector<Backend> backends =
      resolve_with_variants(given.backends, [&](const std::string& name) {
        return cluster ? cluster->resolve(name) : session.registry.resolve(name);
      });

  std::optional<Progress> progress(std::in_place, 0);
  const std::vector<HuntedBackend> hunted = run_hunt(session, cluster.get(), backends, order,
                                                     deadline, given.findings, recorder, *progress);
  progress.reset();
  const bool complete = hunted.back().outcome.complete;
  const int status = recorder.finish(complete);
  print_hunt(recorder, hunted, of_model, seconds_since(began));
  if (!complete) print_how_to_resume(given.output);
  return status;
}

}  // namespace

Action define_hunt(const Flags& flags) {
  return [given = std::make_shared<HuntFlags>(flags)] { return hunt(*given); };
}

}  // namespace opcliff
