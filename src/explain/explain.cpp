#include "explain/explain.h"

#include "explain/inquiry.h"
#include "process/child.h"
#include "process/interrupt.h"

namespace opcliff {

Explanation explain(Runner& runner, const Case& c, const Backend& backend,
                    const ExplainOptions& options) {
  constexpr double kReductionShare = 0.6;
  Inquiry inquiry(runner, backend, options.say);
  Result result = inquiry.open(c, options.known);
  if (!is_fault(result.verdict)) return {result};
  const auto end = after(options.budget_seconds);
  inquiry.reduce(options.budget_seconds * kReductionShare);
  inquiry.find_conditions(-seconds_since(end));
  inquiry.find_cause(-seconds_since(end), options.peers);
  // A report needs the expected values, however the search ended.
  if (inquiry.was_interrupted()) clear_interrupt();
  const Finding& finding = inquiry.finding();
  result.rate = finding.original_result.rate;
  return {result, finding};
}

}  // namespace opcliff
