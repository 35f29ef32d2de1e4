#include "model/diagnose.h"

#include <fmt/format.h>

#include <algorithm>

#include "explain/explainer.h"
#include "finding/pattern.h"
#include "graph/calls.h"
#include "graph/sweep.h"
#include "model/cut.h"
#include "support/clock.h"
#include "support/interrupt.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr int kMostFaults = 12;
/// A window reaches this many steps back from its start, so that no fusion is lost between two.
constexpr size_t kOverlap = 4;

/// A part that fails.
struct Suspect {
  Part part;
  Case c;
  Result result;
};

class FaultSearch {
 public:
  FaultSearch(Runner& runner, const Model& model, const Backend& backend,
              const ExplainOptions& options, const Diagnosis& diagnosis)
      : runner_(runner),
        model_(model),
        options_(options),
        diagnosis_(diagnosis),
        prober_(runner, backend),
        cutter_(prober_, model.graph, model.shapes),
        end_(after(options.budget_seconds)),
        rest_(cutter_.whole()) {
    prober_.set_deadline(end_);
  }

  void run(const Result& result) {
    std::optional<Suspect> failing = Suspect{rest_, model_.graph, result};
    for (int count = 0; failing && count < kMostFaults; ++count) {
      prober_.set_target(failing->result);
      const int runs_before = prober_.runs();
      const Suspect culprit = narrow(std::move(*failing));
      const size_t before = rest_.size();
      if (culprit.result.verdict == Verdict::unsupported) {
        decline(culprit);
      } else {
        explain_part(culprit, prober_.runs() - runs_before);
      }
      if (rest_.size() == before) {
        for (const size_t step : culprit.part) rest_.erase(step);
      }
      failing = try_the_rest();
    }
    if (failing) diagnosis_.note("the rest of the model still fails: " + headline(failing->result));
  }

 private:
  void say(const std::string& activity) const {
    if (options_.say) options_.say(activity);
  }

  /// Later steps turn wrong values into NaN or a shape, and make a small error a large one.
  bool shows_target(const Trial& trial) const {
    const Result& target = prober_.target();
    if (target.mismatch) return trial.result.mismatch && trial.result.verdict <= target.verdict;
    return trial.sign == Sign::fails;
  }

  std::optional<Suspect> test(const Part& part) {
    auto c = cutter_.cut(part);
    if (!c) return std::nullopt;
    const Trial trial = prober_.run(*c);
    if (!shows_target(trial)) return std::nullopt;
    return Suspect{part, std::move(*c), trial.result};
  }

  /// Halves the steps to find the first at which the failure shows; then takes in what feeds that
  /// one, until it shows again.
  Suspect narrow(Suspect failing) {
    const std::vector<size_t> order(failing.part.begin(), failing.part.end());
    auto low = order.begin();
    auto high = order.end();
    while (high - low > 1) {
      say(fmt::format("narrowing down {}", plural(high - low, "step")));
      const auto middle = low + (high - low) / 2;
      if (auto half = test(cutter_.with_producers({low, middle}, rest_, kOverlap))) {
        failing = std::move(*half);
        high = middle;
      } else {
        low = middle;
      }
    }
    Part tried;
    for (size_t depth = 0; depth < 2 * order.size(); depth += std::max<size_t>(depth, 1)) {
      const Part part = cutter_.with_producers({*low}, rest_, depth);
      if (part == tried || part.size() >= failing.part.size()) break;
      if (auto smaller = test(part)) return std::move(*smaller);
      tried = part;
    }
    return failing;
  }

  void decline(const Suspect& culprit) {
    const Step& step = model_.graph.steps[*culprit.part.rbegin()];
    diagnosis_.declined(model_.sites.at(step.name), culprit.result);
    std::erase_if(rest_, [&](size_t each) { return model_.graph.steps[each].op == step.op; });
  }

  void explain_part(const Suspect& culprit, int runs) {
    Explainer explainer(runner_, prober_.backend(), options_.say);
    explainer.open(culprit.c, culprit.result);
    // Half of what is left is kept for further faults.
    const auto share = [&](double part) { return -seconds_since(end_) * part; };
    explainer.reduce(share(0.3));
    explainer.find_conditions(share(0.3));
    explainer.find_cause(share(0.2), options_.peers);
    const bool interrupted = explainer.was_interrupted();
    if (interrupted) clear_interrupt();
    Finding finding = explainer.finding();
    finding.runs += runs;
    finding.runs_to_narrow = 1 + runs + explainer.runs_to_last_cut();
    add_sites(finding, model_);
    std::set<std::string> gone;
    for (const Step& step : finding.reduced.steps) gone.insert(step.name);
    const std::string last = finding.reduced.steps.back().name;
    // With no conditions looked for, a match would say nothing of another place.
    for (const Binding& match :
         finding.depth == Depth::reduced
             ? std::vector<Binding>()
             : find_matches(finding, model_.graph, model_.shapes, Match::lenient)) {
      for (const Step& step : finding.reduced.steps) {
        const auto bound = match.find(step.name);
        if (bound == match.end() || !gone.insert(bound->second.name).second) continue;
        if (step.name == last) finding.other_sites.push_back(model_.sites.at(bound->second.name));
      }
    }
    std::erase_if(rest_, [&](size_t each) { return gone.contains(model_.graph.steps[each].name); });
    diagnosis_.found(finding);
    if (interrupted) throw Interrupted();
  }

  std::optional<Suspect> try_the_rest() {
    if (rest_.empty()) return std::nullopt;
    say("running the rest of the model");
    auto c = cutter_.cut(rest_);
    if (!c) return std::nullopt;
    const Result result = prober_.run(*c).result;
    if (is_fault(result.verdict) || result.verdict == Verdict::unsupported) {
      return Suspect{rest_, std::move(*c), result};
    }
    diagnosis_.note(was_compared(result.verdict) || result.verdict == Verdict::converted
                        ? "without those steps, the rest of the model passes"
                        : "the rest of the model could not be checked: " + headline(result));
    return std::nullopt;
  }

  Runner& runner_;
  const Model& model_;
  const ExplainOptions& options_;
  const Diagnosis& diagnosis_;
  Prober prober_;
  Cutter cutter_;
  Clock::time_point end_;
  /// The steps that no fault has been found in.
  Part rest_;
};

void explain_whole(Runner& runner, const Case& c, const Model& model, const Backend& backend,
                   const ExplainOptions& options, const Diagnosis& diagnosis) {
  auto finding = explain(runner, c, backend, options).finding;
  if (!finding) return;
  // A graph that was made of the module afterwards has other names than the model's.
  if (&c == &model.graph) add_sites(*finding, model);
  diagnosis.found(*finding);
}

}  // namespace

void add_sites(Finding& finding, const Model& model) {
  for (const Step& step : finding.reduced.steps) {
    const auto site = model.sites.find(step.name);
    finding.sites.push_back(site != model.sites.end() ? site->second : Site{target_of(step)});
  }
}

void diagnose(Runner& runner, const Model& model, const Backend& backend, const Result& result,
              const ExplainOptions& options, const Diagnosis& diagnosis) {
  const Case& graph = model.graph;
  // A recorded value has one size, one call, no memory in common with another, and no gradient.
  const bool can_be_cut =
      !is_symbolic(graph) && is_one_call(graph) && !graph.autocast &&
      std::ranges::all_of(graph.inputs, [](const Input& x) { return x.storage.empty(); }) &&
      !(result.mismatch && result.mismatch->kind >= Mismatch::Kind::aliasing);
  if (!can_be_cut) return explain_whole(runner, graph, model, backend, options, diagnosis);
  try {
    if (!graph.steps.empty()) FaultSearch(runner, model, backend, options, diagnosis).run(result);
  } catch (const OutOfBudget&) {
    diagnosis.note("the budget ended before all of the model was searched; raise --budget");
  }
}

void diagnose_through_graph(Runner& runner, const Model& model, const Case& itself,
                            const Backend& backend, const Result& result,
                            const ExplainOptions& options, const Diagnosis& diagnosis) {
  if (!model.graph.outputs.empty()) {
    const Task task{std::make_shared<const Case>(model.graph), &backend, Task::Mode::suspect};
    const Result own = run_one(runner, task);
    if (own.verdict == result.verdict)
      return diagnose(runner, model, backend, own, options, diagnosis);
    diagnosis.note(fmt::format(
        "the verdict is on the model itself, and stands; the graph that opcliff rebuilds to cut it "
        "down does not show this ({})",
        name(own.verdict)));
  }
  explain_whole(runner, itself, model, backend, options, diagnosis);
}

}  // namespace opcliff
