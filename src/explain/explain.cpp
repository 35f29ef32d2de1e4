#include "explain/explain.h"

#include "explain/explainer.h"
#include "support/clock.h"
#include "support/interrupt.h"

namespace opcliff {

Explanation explain(Runner& runner, const Case& c, const Backend& backend,
                    const ExplainOptions& options) {
  constexpr double kReductionShare = 0.6;
  Explainer explainer(runner, backend, options.say);
  Result result = explainer.open(c, options.known);
  if (!is_fault(result.verdict)) return {result};
  const auto end = after(options.budget_seconds);
  explainer.reduce(options.budget_seconds * kReductionShare);
  explainer.find_conditions(-seconds_since(end));
  explainer.find_cause(-seconds_since(end), options.peers);
  // A report needs the expected values, however the search ended.
  if (explainer.was_interrupted()) clear_interrupt();
  const Finding& finding = explainer.finding();
  result.rate = finding.original_result.rate;
  return {result, finding};
}

}  // namespace opcliff
