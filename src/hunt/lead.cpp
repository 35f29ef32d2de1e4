#include "hunt/lead.h"

#include <algorithm>

#include "hunt/narrowing.h"

namespace opcliff {

Lead traced(Runner& runner, const Backend& backend, Lead lead) {
  // Findings are about operators, so a layer is matched by its graph.
  const bool has_layer =
      std::ranges::any_of(lead.c->steps, [](const Step& step) { return step.module.has_value(); });
  lead.graph = has_layer ? runner.export_graph(*lead.c, backend, false).value_or(*lead.c) : *lead.c;
  if (auto shapes = runner.evaluate(lead.graph, backend, false))
    lead.shapes.steps = std::move(shapes->steps);
  // A case that eager PyTorch rejects has no trace, and is matched on its inputs alone.
  for (const Step& step : lead.graph.steps) lead.shapes.steps.try_emplace(step.name);
  lead.narrowing = narrowing_behind(runner, backend, *lead.c, lead.result);
  return lead;
}

}  // namespace opcliff
