#include "oracle/lineage.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "oracle/limits.h"
#include "oracle/traits.h"

namespace opcliff {
namespace {

void add_to_lineage(Lineage& lineage, const Step& step, const Evaluation& eager,
                    const Rules& rules) {
  lineage.steps.push_back(&step);
  for (const Call& call : eager.steps.at(step.name).calls) {
    const Rounding rounding = rounding_of(call);
    lineage.chained = lineage.chained || !lineage.exact || rounding == Rounding::quotient;
    lineage.has_precise_form = lineage.has_precise_form && !depends_on_representation(call);
    lineage.centred = lineage.centred || centres(call);
    lineage.quantised += quantises(call) ? 1 : 0;
    lineage.requantised += quantises(call) && !lineage.exact ? 1 : 0;
    lineage.random = lineage.random || call.random;
    lineage.indexed = lineage.indexed || (!lineage.exact && freedom_of(call) == Freedom::ties);
    lineage.has_bases = lineage.has_bases || freedom_of(call) == Freedom::basis;
    // Attention with dropout is random, and has its sums all the same.
    if (rounding != Rounding::exact || call.random)
      lineage.longest = std::max(lineage.longest, terms_of(call));
    if (rounding == Rounding::exact) continue;
    lineage.exact = false;
    lineage.narrows = lineage.narrows || is_cast(call);
    lineage.relative = lineage.relative && errs_in_proportion(call);
    lineage.ends_in_exponential =
        is_exponential(call) || (lineage.ends_in_exponential && errs_in_proportion(call));
    ++lineage.roundings;
    lineage.terms += terms_of(call) - 1;
    lineage.precision = coarser(lineage.precision, precision_of(call, rules));
  }
}

}  // namespace

Dtype precision_of(const Call& call, const Rules& rules) {
  std::optional<Dtype> coarsest;
  for (const auto* types : {&call.results, &call.operands}) {
    for (const TensorType& type : *types) {
      if (is_inexact(type.dtype))
        coarsest = coarser(coarsest.value_or(Dtype::float64), rules.working(type.dtype));
    }
    if (coarsest) break;
  }
  return coarsest.value_or(Dtype::float64);
}

Ref last_result_in(const Ref& tensor, const Case& c, const Evaluation& eager) {
  Ref result = tensor;
  for (const Step& step : c.steps) {
    if (step.kwargs.empty()) continue;
    const StepTrace& trace = eager.steps.at(step.name);
    for (const auto& [keyword, place] : trace.outs) {
      const Arg* out = find_kwarg(step.kwargs, keyword);
      if (out != nullptr && *out == Arg(tensor)) result = {step.name, trace.several ? place : -1};
    }
  }
  return result;
}

Lineage lineage_of(const Case& c, const Evaluation& eager, const Ref& output, const Rules& rules) {
  return LineageFinder(c, eager, rules).of(output);
}

LineageFinder::LineageFinder(const Case& c, const Evaluation& eager, const Rules& rules)
    : case_(c), eager_(eager), rules_(rules), ancestry_(c) {
  for (const Step& step : c.steps | std::views::reverse) {
    const StepTrace& trace = eager.steps.at(step.name);
    if (!trace.outs.empty()) with_outs_.push_back(&step);
    if (std::ranges::any_of(trace.calls, centres)) centring_.push_back(&step);
  }
}

const Lineage& LineageFinder::of(const Ref& output) {
  Ancestry::Values values = ancestry_.none();
  ancestry_.add(output.name, values);
  // Only the trace says that a keyword such as `indices=` is written to.
  for (const Step* step : with_outs_) {
    for (const auto& written : eager_.steps.at(step->name).outs) {
      const Arg* out = find_kwarg(step->kwargs, written.first);
      if (out != nullptr && out->is<Ref>() && ancestry_.has(values, out->get<Ref>()->name))
        ancestry_.add(step->name, values);
    }
  }
  // Batch norm updates its running statistics, though its name does not say that it writes.
  const bool is_written = std::ranges::count(eager_.mutated, output.name) > 0;
  for (const Step* step : centring_) {
    if (is_written && std::ranges::count(refs_of(*step), output.name, &Ref::name) > 0)
      ancestry_.add(step->name, values);
  }
  values.resize(case_.steps.size());
  const auto [found, is_new] = known_.try_emplace(values);
  for (size_t i = 0; is_new && i < values.size(); ++i) {
    if (values[i]) add_to_lineage(found->second, case_.steps[i], eager_, rules_);
  }
  return found->second;
}

Perturbation perturbation_for(const Evaluation& eager, const Rules& rules) {
  Perturbation perturbation;
  for (const auto& [name, trace] : eager.steps) {
    Perturbation::PerStep& step = perturbation.steps[name];
    step.dtype = Dtype::float64;
    for (const Call& call : trace.calls) {
      step.dtype = coarser(step.dtype, precision_of(call, rules));
      // A module may call one operator on integers and on floats, and at several sizes.
      Arithmetic& known = step.ops[call.op];
      const Arithmetic found = arithmetic_of(call);
      if (std::pair(found.rounding, found.length) > std::pair(known.rounding, known.length)) {
        known = found;
      }
      known.kinks = found.kinks;
      if (rules.wide_sums) known.length = 1;
    }
    step.careful_ulp = std::min(epsilon(step.dtype), epsilon(Dtype::float32));
    // So `wrong` begins where half of the significant bits are gone.
    step.function_bound = std::sqrt(epsilon(step.dtype)) / kNarrowWorst;
  }
  return perturbation;
}

}  // namespace opcliff
