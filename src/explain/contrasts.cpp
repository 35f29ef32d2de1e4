// Runs the fault's neighbours: other operators, other settings, and earlier stages of the pipeline.

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "explain/probes.h"
#include "finding/project.h"
#include "graph/libraries.h"
#include "graph/wire.h"
#include "ops/kin.h"
#include "oracle/scan.h"
#include "reduce/calling.h"
#include "reduce/variants.h"
#include "result/symptoms.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr size_t kMostSteps = 6;
constexpr size_t kMostSiblings = 5;

/// A part of the pipeline that can be at fault: its key in finding.json, and a sentence on it.
struct Culprit {
  const char* key;
  const char* cause;
};
constexpr Culprit kExportFault = {
    "export", "torch.export is at fault: its graph fails in the same way under eager PyTorch."};
constexpr Culprit kDecompositionFault = {
    "decomposition",
    "A decomposition is at fault: the decomposed graph fails in the same way under eager PyTorch."};
constexpr Culprit kReferenceFault = {
    "reference",
    "The reference may be the wrong one: the backend agrees with PyTorch's decomposition of the "
    "operator, and that disagrees with PyTorch's eager kernel. One of those two is at fault."};
constexpr Culprit kConversionFault = {
    "conversion", "The conversion is at fault, not the execution of the converted model."};
constexpr Culprit kExecutionFault = {
    "execution", "The execution of the converted model is at fault, not its conversion."};
constexpr Culprit kOptimizationFault = {"optimization", "An optimisation is at fault"};

void set_culprit(Finding& finding, const Culprit& culprit) {
  finding.culprit = culprit.key;
  finding.cause = culprit.cause;
}

/// Whether the option chooses what runs the converted model, such as ONNX's reference evaluator.
bool chooses_executor(const BackendOption& option) { return option.name == "executor"; }

/// Whether the backend replays the converted model itself, and uses none of the runtime's devices.
bool is_converter_only(const Backend& backend) { return backend.device == "converter"; }

Task task_on(const Backend& backend, const Case& c) {
  return {std::make_shared<const Case>(c), &backend};
}

/// Runs the reduced case under each other value of each option.
void contrast_options(Prober& prober, Finding& finding) {
  for (const BackendOption& option : prober.backend().options) {
    // Strict export is a matter of the stage before the backend, and takes seconds to load.
    if (option.choices.size() < 2 || option.parts ||
        (option.name == "strict" && !prober.backend().custom)) {
      continue;
    }
    std::deque<Backend> backends;
    std::vector<Task> tasks;
    for (const std::string& choice : option.choices) {
      backends.push_back(choice == option.value
                             ? prober.backend()
                             : with_option(prober.backend(), option.name, choice));
      tasks.push_back(task_on(backends.back(), finding.reduced));
    }
    const std::vector<Trial> trials = prober.run_tasks(tasks);
    Condition condition{.quantity = Condition::Quantity::option, .name = option.name};
    for (size_t i = 0; i < trials.size(); ++i) {
      const std::string& choice = option.choices[i];
      if (choice != option.value)
        finding.experiments.push_back({"Backend", option.name + "=" + choice, trials[i]});
      if (trials[i].sign == Sign::fails) condition.values.push_back(choice);
      if (trials[i].result.verdict == Verdict::pass) condition.passes_with.push_back(choice);
    }
    if (chooses_executor(option)) {
      const Trial& own = trials.at(static_cast<size_t>(
          std::ranges::find(option.choices, option.value) - option.choices.begin()));
      // Two executors that give different wrong results may each have a fault of their own.
      const auto agrees = [&](const Trial& each) { return same_answer(each.result, own.result); };
      if (own.sign == Sign::fails && std::ranges::count_if(trials, agrees) > 1)
        set_culprit(finding, kConversionFault);
      if (!condition.passes_with.empty() && finding.culprit.empty())
        set_culprit(finding, kExecutionFault);
      continue;
    }
    if (condition.passes_with.empty() || condition.values.empty()) continue;
    finding.conditions.push_back(condition);
    finding.workarounds.push_back(
        {fmt::format("Set the backend's {} to {}", option.name, condition.passes_with.back())});
    if (option.level && trials[0].sign == Sign::passes) {
      set_culprit(finding, kOptimizationFault);
      finding.cause += fmt::format(": the case passes at level \"{}\", and first fails at \"{}\".",
                                   condition.passes_with.back(), condition.values.front());
    }
  }
}

/// Switches the runtime's parts off one by one, as its own bisector would, until the case passes.
void contrast_parts(Prober& prober, Finding& finding) {
  for (const BackendOption& option : prober.backend().options) {
    if (!option.parts || option.value != option.default_value) continue;
    for (const std::string& part : option.choices) {
      if (part == option.value) continue;
      const Backend backend = with_option(prober.backend(), option.name, part);
      const Trial trial = prober.run_tasks({task_on(backend, finding.reduced)})[0];
      finding.experiments.push_back({"Backend", option.name + "=" + part, trial});
      if (trial.sign != Sign::passes) continue;
      finding.cause += fmt::format(" It passes with the backend's {} switched off.", part);
      break;
    }
  }
}

void contrast_relatives(Prober& prober, const Peers& peers, Finding& finding) {
  std::vector<Task> tasks;
  for (const Backend& backend : peers.relatives) tasks.push_back(task_on(backend, finding.reduced));
  const std::vector<Trial> trials = prober.run_tasks(tasks);
  for (size_t i = 0; i < trials.size(); ++i) {
    const Backend& other = peers.relatives[i];
    finding.experiments.push_back({"Backend", other.name, trials[i]});
    if (other.device == prober.backend().device) continue;
    if (is_converter_only(other)) {
      if (trials[i].sign == Sign::fails) set_culprit(finding, kConversionFault);
      if (trials[i].sign == Sign::passes && finding.culprit.empty())
        set_culprit(finding, kExecutionFault);
    } else if (trials[i].result.verdict == Verdict::pass && !is_converter_only(prober.backend())) {
      finding.workarounds.push_back({"Run it on " + other.name});
    }
  }
}

/// Whether the fault needs something so particular that a second fault would hardly need it too: a
/// fusion, a size that is not tiny, or an extreme value.
bool has_telling_needs(const Finding& finding) {
  constexpr int64_t kTiny = 4;
  const auto is_telling = [](const Condition& each) {
    if (is_on_size(each)) return !each.min || each.max || *each.min > kTiny;
    return each.quantity == Condition::Quantity::value_class && each.values.at(0) != "negative";
  };
  return finding.general.steps.size() > 1 || std::ranges::any_of(finding.conditions, is_telling);
}

/// Whether eager PyTorch gives about the same in float64. Nothing if that cannot be run.
std::optional<bool> agrees_in_float64(Prober& prober, const Case& c) {
  if (is_giant(c) || samples_of(c) > 1 || !c.later_calls.empty() || c.autocast || is_quantised(c))
    return std::nullopt;
  Case wide = c;
  bool widened = false;
  for (Input& input : wide.inputs) {
    if (!is_float(input.spec.type.dtype) || input.spec.type.dtype == Dtype::float64) continue;
    const Dtype working = prober.backend().rules.working(input.spec.type.dtype);
    input.spec.fill = Given{input_values(input, prober.seed()).to(working).to(Dtype::float64)};
    input.spec.sprinkle.clear();
    input.spec.type.dtype = Dtype::float64;
    widened = true;
  }
  const auto& mismatch = prober.target().mismatch;
  if (!widened || !mismatch || mismatch->bad == 0) return std::nullopt;
  const auto plain = prober.values(c);
  const auto precise = prober.values(wide);
  const auto output = static_cast<size_t>(mismatch->output);
  if (!plain || !precise || precise->outputs.at(output).shape() != mismatch->shape)
    return std::nullopt;
  // At the element in dispute, eager must be far nearer to float64 than the backend is to eager.
  const double gap = std::isfinite(mismatch->error) ? mismatch->error / 8 : INFINITY;
  return is_close(to_double(plain->outputs[output].at(mismatch->worst)),
                  to_double(precise->outputs[output].at(mismatch->worst)), {0, gap});
}

/// Gives whether PyTorch's exported graph is right, decomposed too.
bool contrast_stages(Prober& prober, const Peers& peers, Finding& finding) {
  const Case c = prober.as_run(finding.reduced);
  if (const auto agrees = agrees_in_float64(prober, c)) {
    Trial trial{*agrees ? Sign::passes : Sign::other};
    trial.result.verdict = *agrees ? Verdict::pass : Verdict::imprecise;
    if (!*agrees) {
      trial.result.message = "eager PyTorch's own result changes in float64";
      finding.notes.emplace_back(
          "Eager PyTorch is itself far from its float64 result here, and the backend is further.");
    }
    finding.experiments.push_back({"Stage", "eager PyTorch, against itself in float64", trial});
  }
  if (!peers.exported || !peers.decomposed) return false;
  const std::vector<Trial> trials =
      prober.run_tasks({task_on(*peers.exported, c), task_on(*peers.decomposed, c)});
  finding.experiments.push_back({"Stage", "the exported graph, run by eager PyTorch", trials[0]});
  finding.experiments.push_back({"Stage", "the decomposed graph, run by eager PyTorch", trials[1]});
  if (trials[0].sign == Sign::fails) {
    set_culprit(finding, kExportFault);
  } else if (trials[1].sign == Sign::fails) {
    set_culprit(finding, kDecompositionFault);
    Task versus = task_on(prober.backend(), c);
    versus.baseline = &*peers.decomposed;
    versus.baseline_case = versus.c;
    const Trial trial = prober.run_tasks({versus})[0];
    finding.experiments.push_back({"Stage", "the backend, against the decomposed graph", trial});
    if (trial.sign == Sign::passes) set_culprit(finding, kReferenceFault);
  } else if (finding.culprit.empty() && trials[0].sign == Sign::passes) {
    finding.cause =
        "PyTorch's exported graph is right, so the fault is in the backend's conversion or "
        "execution.";
    const Stage stage = finding.result.stage;
    if (stage == Stage::convert) set_culprit(finding, kConversionFault);
    if (stage == Stage::load || stage == Stage::run) set_culprit(finding, kExecutionFault);
  }
  return trials[0].sign == Sign::passes && trials[1].sign != Sign::fails;
}

void name_project(Finding& finding, bool after_export) {
  const std::vector<Project> projects = suspected_projects(finding, after_export);
  if (projects.size() == 1) finding.project = projects[0];
  if (projects.size() < 2) return;
  std::vector<std::string> names;
  for (const Project& each : projects) names.push_back(each.name);
  finding.cause += fmt::format("{}No run tells whether it is a fault of {}.",
                               finding.cause.empty() ? "" : " ", join(names, " or of "));
}

}  // namespace

void contrast_operators(Prober& prober, Finding& finding) {
  const Case& c = finding.general;
  if (c.steps.size() > kMostSteps) return;
  Experiments alone(prober, finding, "Operator alone");
  for (size_t i = 0; i < c.steps.size() && c.steps.size() > 1; ++i) {
    Case prefix = with_upstream(c, Upstream::each);
    prefix.steps.resize(i + 1);
    prefix.outputs = {{c.steps[i].name}};
    std::set<std::string> earlier;
    for (size_t j = 0; j < i; ++j) earlier.insert(c.steps[j].name);
    alone.add(std::string(base_name(target_of(c.steps[i]))),
              with_recorded(prober, prefix, earlier));
  }
  alone.run();

  Experiments swapped(prober, finding, "Sibling operator");
  std::vector<std::pair<std::string, std::string>> swaps;
  std::vector<Case> variants;
  const bool tests_memory = c.steps.size() > 1 && std::ranges::any_of(c.steps, writes_in_place);
  for (size_t i = 0; i < c.steps.size(); ++i) {
    size_t count = 0;
    std::vector<Step> others = tests_memory ? siblings_in_memory(c.steps[i]) : std::vector<Step>();
    const size_t most = std::max(others.size(), kMostSiblings);
    if (others.empty()) others = siblings(c.steps[i]);
    for (const Step& sibling : others) {
      Case variant = c;
      variant.steps[i] = sibling;
      if (prober.shapes(variant) == nullptr || ++count > most) continue;
      swaps.emplace_back(base_name(c.steps[i].op), base_name(sibling.op));
      swapped.add(fmt::format("{} in place of {}", base_name(sibling.op), base_name(c.steps[i].op)),
                  variant);
      variants.push_back(std::move(variant));
    }
  }
  swapped.run();
  for (size_t i = 0; i < swaps.size(); ++i) {
    // A sibling may have a fault of its own, so that it fails is not enough to call it this one.
    if (swapped.sign(i) == Sign::fails &&
        (has_telling_needs(finding) ||
         same_damage(prober.run(c).result, prober.known(content_hash(variants[i])).result)))
      finding.siblings.insert(swaps[i]);
  }
}

void contrast_backends(Prober& prober, const Peers& peers, Finding& finding) {
  contrast_options(prober, finding);
  contrast_relatives(prober, peers, finding);
  const bool after_export = contrast_stages(prober, peers, finding);
  if (after_export) contrast_parts(prober, finding);
  name_project(finding, after_export);
}

}  // namespace opcliff
