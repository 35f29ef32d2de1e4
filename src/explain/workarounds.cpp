// Runs each rewrite of the reduced case, and keeps as a workaround those that pass.

#include <algorithm>

#include "explain/probes.h"
#include "finding/rewrites.h"

namespace opcliff {
namespace {

std::vector<std::string> ops_in(const Case& c) {
  std::vector<std::string> ops;
  for (const Step& step : c.steps) ops.push_back(step.op);
  return ops;
}

}  // namespace

void find_workarounds(Prober& prober, const Peers& peers, Finding& finding) {
  const Case& c = finding.reduced;
  // No rewrite of a giant case could be compared with the original.
  if (is_giant(c)) return;
  const auto original = std::make_shared<const Case>(c);
  std::vector<Workaround> candidates;
  std::vector<Task> tasks;
  const auto add = [&](const char* advice, const std::optional<Case>& rewritten,
                       bool keeps_outputs) {
    if (!rewritten || prober.shapes(*rewritten) == nullptr) return;
    candidates.push_back({advice, rewritten});
    tasks.push_back({std::make_shared<const Case>(*rewritten), &prober.backend()});
    // Held against the original in eager mode, one run shows both that the rewrite computes the
    // same thing and that the backend gets it right.
    if (keeps_outputs && peers.eager) {
      tasks.back().baseline = &*peers.eager;
      tasks.back().baseline_case = original;
    }
  };
  for (const Rewrite& rewrite : rewrites()) {
    add(rewrite.advice, rewrite.apply(c, *prober.shapes(c)), rewrite.of_output == nullptr);
  }
  const auto decomposed = prober.export_graph(c, true);
  if (decomposed && ops_in(*decomposed) != ops_in(c)) {
    add("Decompose the model into Core ATen operators before converting it", decomposed, true);
  }
  const std::vector<Trial> trials = prober.run_tasks(tasks);
  auto place = finding.workarounds.begin();
  for (size_t i = 0; i < trials.size(); ++i) {
    if (trials[i].result.verdict != Verdict::pass) continue;
    place = finding.workarounds.insert(place, candidates[i]) + 1;
    finding.experiments.push_back({"Workaround", candidates[i].advice, trials[i]});
  }
}

}  // namespace opcliff
