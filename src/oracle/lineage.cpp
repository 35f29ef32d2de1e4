#include "oracle/lineage.h"

#include <algorithm>
#include <cmath>

#include "oracle/traits.h"

namespace opcliff {
namespace {

Dtype precision_of(const Call& call, const Rules& rules) {
  Dtype coarsest = Dtype::float64;
  for (const auto* types : {&call.operands, &call.results}) {
    for (const TensorType& type : *types) {
      if (is_inexact(type.dtype)) coarsest = coarser(coarsest, rules.working(type.dtype));
    }
  }
  return coarsest;
}

/// An operator with an integer-valued result but a factor of its own, as add has in `alpha`.
bool has_fractional_literal(const Step& step) {
  bool found = false;
  walk(step, [&](const Arg& arg) {
    const auto* real = arg.get<double>();
    found = found || (real != nullptr && (*real != std::trunc(*real) || std::fabs(*real) > 4));
  });
  return found;
}

}  // namespace

Lineage lineage_of(const Case& c, const Evaluation& eager, const Ref& output, const Rules& rules) {
  std::set<std::string> names = ancestors(c, output.name);
  // Batch norm updates its running statistics, though its name does not say that it writes.
  for (const Step& step : c.steps) {
    const std::vector<Ref> operands = refs_of(step);
    if (std::ranges::count(eager.mutated, output.name) > 0 &&
        std::ranges::count(operands, output.name, &Ref::name) > 0 &&
        std::ranges::any_of(eager.steps.at(step.name).calls, centres)) {
      names.merge(ancestors(c, step.name));
    }
  }
  Lineage lineage;
  for (const Step& step : c.steps) {
    if (!names.contains(step.name)) continue;
    lineage.steps.push_back(&step);
    for (const Call& call : eager.steps.at(step.name).calls) {
      const Rounding rounding = rounding_of(call);
      lineage.chained = lineage.chained || !lineage.exact || rounding == Rounding::quotient;
      lineage.has_precise_form = lineage.has_precise_form && !depends_on_representation(call);
      lineage.centred = lineage.centred || centres(call);
      if (rounding == Rounding::exact) continue;
      lineage.exact = false;
      lineage.terms += terms_of(call) - 1;
      lineage.precision = coarser(lineage.precision, precision_of(call, rules));
    }
  }
  return lineage;
}

Nudge nudge_for(const Evaluation& eager, const Rules& rules) {
  Nudge nudge;
  for (const auto& [name, trace] : eager.steps) {
    Nudge::PerStep& step = nudge.steps[name];
    step.dtype = Dtype::float64;
    for (const Call& call : trace.calls) {
      step.dtype = coarser(step.dtype, precision_of(call, rules));
      // A module may call one operator on integers and on floats.
      Rounding& rounding = step.ops[call.op];
      rounding = std::max(rounding, rounding_of(call));
    }
  }
  return nudge;
}

std::optional<Case> with_exact_values(const Case& c, const Evaluation& eager, const Rules& rules) {
  // With inputs of -1, 0 and 1, this bounds the sum of the terms' magnitudes.
  std::map<std::string, double> bounds;
  for (const Step& step : c.steps) {
    if (step.module || has_fractional_literal(step)) return std::nullopt;
    const Call& call = eager.steps.at(step.name).calls.at(0);
    if (!keeps_integers_exact(call)) return std::nullopt;
    double product = 1;
    double sum = 0;
    for (const Ref& ref : refs_of(step)) {
      const double bound = bounds.try_emplace(ref.name, 1).first->second;
      product *= bound;
      sum += bound;
    }
    const bool moves = rounding_of(call) == Rounding::exact;
    const double bound =
        static_cast<double>(terms_of(call)) * (moves ? product : std::max(product, sum));
    if (bound > std::ldexp(1.0, significand_bits(precision_of(call, rules)))) return std::nullopt;
    bounds[step.name] = bound;
  }
  Case exact = c;
  for (Input& input : exact.inputs) {
    if (!is_inexact(input.spec.type.dtype)) continue;
    input.spec.fill = RandInt{-1, 2};
    input.spec.sprinkle.clear();
  }
  return exact;
}

}  // namespace opcliff
