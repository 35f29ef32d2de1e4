#include "oracle/other_values.h"

#include <algorithm>

#include "graph/calls.h"
#include "graph/edit.h"
#include "graph/libraries.h"
#include "graph/regions.h"
#include "graph/sweep.h"
#include "ops/operator.h"
#include "oracle/plain_sums.h"

namespace opcliff {
namespace {

std::optional<Case> in_float32(Case c, const Rules& rules, uint64_t seed) {
  if (rules.precision != Dtype::float32 || !c.later_calls.empty()) return std::nullopt;
  if (uses_autocast(c)) return std::nullopt;
  c.original.reset();
  bool changed = false;
  const auto is_narrow = [&](Dtype dtype) {
    changed = changed || is_16_bit(dtype);
    return is_16_bit(dtype);
  };
  for (Input& input : c.inputs) {
    if (!is_float(input.spec.type.dtype) || !is_narrow(input.spec.type.dtype)) continue;
    // Each sample of a sweep draws its own values, which in float32 only lack their rounding.
    if (!is_symbolic(c) || input.spec.constant || std::holds_alternative<Given>(input.spec.fill)) {
      input.spec.fill = Given{input_values(input, seed).to(Dtype::float32)};
      input.spec.sprinkle.clear();
    }
    input.spec.type.dtype = Dtype::float32;
  }
  for (Step& step : c.steps) {
    walk(step, [&](Arg& arg) {
      const auto* dtype = arg.get<Dtype>();
      if (dtype != nullptr && is_float(*dtype) && is_narrow(*dtype)) arg = Dtype::float32;
    });
  }
  return changed ? std::optional(std::move(c)) : std::nullopt;
}

/// Later steps read inputs in place of each random step's results, which become outputs, so that
/// both halves are judged in full.
std::optional<Case> with_frozen_draws(const Case& c, const Evaluation& eager) {
  Case frozen = c;
  frozen.original.reset();
  for (const Step& step : c.steps) {
    const StepTrace& trace = eager.steps.at(step.name);
    if (std::ranges::none_of(trace.calls, &Call::random) || writes_in_place(step) ||
        !step.bodies.empty())
      continue;
    for (size_t i = 0; i < trace.results.size(); ++i) {
      const Ref drawn{step.name, trace.several ? static_cast<int>(i) : -1};
      const auto reads_it = [&](const Step& later) {
        return std::ranges::count(refs_of(later), drawn) > 0;
      };
      if (std::ranges::none_of(c.steps, reads_it)) continue;
      // These suit most uses: as a probability, under a logarithm, as a mask or as an index.
      const TensorType& type = trace.results[i];
      const Fill fill = is_inexact(type.dtype) ? Fill(Uniform{0.125, 0.875}) : Fill(Bernoulli{});
      const Ref given{unused_name(frozen, step.name + "_drawn")};
      frozen.inputs.push_back({given.name, {type, fill}});
      const std::vector<Ref> outputs = frozen.outputs;
      redirect(frozen, drawn, given);
      frozen.outputs = outputs;
      if (std::ranges::count(outputs, drawn) == 0) frozen.outputs.push_back(drawn);
    }
  }
  const bool suits =
      frozen.inputs.size() > c.inputs.size() && samples_of(c) == 1 && c.later_calls.empty();
  return suits ? std::optional(std::move(frozen)) : std::nullopt;
}

/// The computed values at which a quantised program can be cut without undoing a fusion: the result
/// of a quantisation with a fixed scale, and the operand of one that chooses its own.
std::vector<Ref> between_layers(const Case& c) {
  std::set<std::string> varying;
  for (const Input& input : c.inputs) {
    if (!input.spec.constant) varying.insert(input.name);
  }
  const auto varies = [&](const Ref& ref) { return varying.contains(ref.name); };
  std::vector<Ref> cuts;
  for (const Step& step : c.steps) {
    const std::vector<Ref> operands = refs_of(step);
    if (std::ranges::none_of(operands, varies)) continue;
    varying.insert(step.name);
    if (!ops::row_of(step.op).has(ops::kQuantises) || find_input(c, operands[0].name) != nullptr)
      continue;
    const bool dynamic = std::ranges::any_of(std::span(operands).subspan(1), varies);
    const Ref cut = dynamic ? operands[0] : Ref{step.name};
    if (std::ranges::count(cuts, cut) == 0) cuts.push_back(cut);
  }
  return cuts;
}

/// A step that lands on the other side of an edge then spreads no further than its own layer.
std::optional<Case> layer_by_layer(Case c, const Evaluate& evaluate) {
  const std::vector<Ref> cuts = between_layers(c);
  if (cuts.empty() || !is_one_call(c) || samples_of(c) > 1 || !evaluate) return std::nullopt;
  c.original.reset();
  const std::optional<Evaluation> recorded = evaluate(observing(c, cuts));
  if (!recorded) return std::nullopt;
  std::vector<Ref> outputs = c.outputs;
  for (size_t i = 0; i < cuts.size(); ++i) {
    const Tensor& values = recorded->outputs.at(i);
    const Ref given{unused_name(c, cuts[i].name + "_given")};
    c.inputs.push_back({given.name, {.type = values.type(), .fill = Given{values}}});
    redirect(c, cuts[i], given);
    if (std::ranges::count(outputs, cuts[i]) == 0) outputs.push_back(cuts[i]);
  }
  c.outputs = std::move(outputs);
  return c;
}

}  // namespace

std::optional<Case> with_values(OtherValues values, const Case& c, const Evaluation& eager,
                                const Rules& rules, uint64_t seed, const Evaluate& evaluate) {
  switch (values) {
    case OtherValues::exact: return with_exact_values(c, eager, rules, evaluate);
    case OtherValues::sparse: return with_sparse_values(c, eager, evaluate);
    case OtherValues::normal: return refilled(c, Normal{}, false);
    case OtherValues::positive: return refilled(c, Uniform{0.125, 0.875}, false);
    case OtherValues::frozen: return with_frozen_draws(c, eager);
    case OtherValues::layerwise: return layer_by_layer(c, evaluate);
    case OtherValues::float32: return in_float32(c, rules, seed);
  }
  return std::nullopt;
}

void add_worth_trying(std::vector<OtherValues>& list, const std::vector<OtherValues>& more) {
  for (const OtherValues values : more) {
    if (std::ranges::count(list, values) == 0) list.push_back(values);
  }
}

std::string_view describe(OtherValues values) {
  switch (values) {
    case OtherValues::exact: return "with inputs of -1, 0 and 1, which add up exactly";
    case OtherValues::sparse: return "with sparse inputs, which keep the sums short";
    case OtherValues::normal: return "with inputs from a standard normal distribution";
    case OtherValues::positive: return "with inputs between 0 and 1";
    case OtherValues::frozen: return "with inputs in place of its random draws";
    case OtherValues::layerwise: return "with each layer given eager PyTorch's quantised values";
    case OtherValues::float32: return "with the same values in float32";
  }
  return {};
}

}  // namespace opcliff
