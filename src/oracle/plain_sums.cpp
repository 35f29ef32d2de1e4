#include "oracle/plain_sums.h"

#include <algorithm>
#include <cmath>

#include "graph/calls.h"
#include "graph/edit.h"
#include "graph/libraries.h"
#include "graph/regions.h"
#include "graph/sweep.h"
#include "ops/operator.h"
#include "oracle/lineage.h"
#include "oracle/traits.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// About how many terms of a sparse sum are not zero. bfloat16 counts exactly to eight times that.
constexpr double kSparseTerms = 32;

/// For each sample of a sweep. Nothing if eager PyTorch rejects one.
std::optional<std::vector<Evaluation>> traces_of_samples(const Case& c, const Evaluation& first,
                                                         const Evaluate& evaluate) {
  std::vector<Evaluation> traces = {{.steps = first.steps}};
  for (int sample = 1; sample < samples_of(c); ++sample) {
    std::optional<Evaluation> next = evaluate(at_sample(c, sample));
    if (!next) return std::nullopt;
    traces.push_back({.steps = std::move(next->steps)});
  }
  return traces;
}

/// A number that is not whole has no bound, as sums of it are never exact.
double bound_if_whole(double value) {
  return value == std::trunc(value) ? std::fabs(value) : HUGE_VAL;
}

/// Once floating-point tensors hold -1, 0 and 1. Any other input keeps its values.
double bound_of_input(const Input& input) {
  const TensorSpec& spec = input.spec;
  if ((is_inexact(spec.type.dtype) && !input.number) || spec.type.dtype == Dtype::boolean) return 1;
  if (!spec.sprinkle.empty()) return HUGE_VAL;
  if (const auto* full = std::get_if<Full>(&spec.fill))
    return bound_if_whole(to_double(full->value));
  const auto* whole = std::get_if<RandInt>(&spec.fill);
  if (whole == nullptr) return HUGE_VAL;
  return std::max(-static_cast<double>(whole->low), static_cast<double>(whole->high));
}

/// On the sum of the magnitudes of one result's terms.
double bound_of_step(const Step& step, const StepTrace& trace,
                     const std::map<std::string, double>& bounds,
                     const std::set<std::string>& integers) {
  const Call& call = trace.calls.at(0);
  const bool moves = rounding_of(call) == Rounding::exact;
  const bool indexes =
      std::ranges::any_of(std::array{"index", "gather", "embedding", "scatter"},
                          [&](const char* word) { return contains(step.op, word); });
  double product = 1;
  double sum = 0;
  const auto take = [&](double bound) {
    product *= std::max(bound, 1.0);
    sum += bound;
  };
  for (const Ref& ref : refs_of(step)) {
    if (!indexes || !integers.contains(ref.name)) take(bounds.at(ref.name));
  }
  if (base_name(step.op) == "square") product *= product;
  double factor = 1;
  const auto take_literal = [&](const Arg& arg, bool is_factor) {
    const auto* whole = arg.get<int64_t>();
    if (whole == nullptr && !arg.is<double>()) return;
    const double bound =
        bound_if_whole(whole != nullptr ? static_cast<double>(*whole) : *arg.get<double>());
    // Any other whole number is an axis or a size.
    const bool is_value = whole == nullptr || call.pointwise || (moves && !trace.makes_views);
    if (is_factor) factor *= std::max(bound, 1.0);
    if (!is_factor && (is_value || writes_in_place(step))) take(bound);
  };
  for (const Arg& arg : step.args) take_literal(arg, false);
  for (const auto& [name, arg] : step.kwargs)
    take_literal(arg, name == "alpha" || name == "beta" || name == "value");
  return factor * static_cast<double>(std::max<int64_t>(terms_of(call), 1)) *
         (moves ? product : std::max(product, sum));
}

bool stays_exact(const Case& c, const Evaluation& eager, const Rules& rules) {
  std::map<std::string, double> bounds;
  std::set<std::string> integers;
  for (const Input& input : c.inputs) {
    bounds[input.name] = bound_of_input(input);
    if (is_integer(input.spec.type.dtype)) integers.insert(input.name);
  }
  for (const Step& step : c.steps) {
    if (!is_operator(step)) return false;
    const StepTrace& trace = eager.steps.at(step.name);
    const Call& call = trace.calls.at(0);
    if (!keeps_integers_exact(call)) return false;
    const double bound = bounds[step.name] = bound_of_step(step, trace, bounds, integers);
    if (bound > std::ldexp(1.0, significand_bits(precision_of(call, rules)))) return false;
    // What it writes to may be read again under any name.
    if (!writes_in_place(step)) continue;
    for (auto& [name, other] : bounds) other = std::max(other, bound);
  }
  return true;
}

/// Whether or not it then takes their logarithm.
bool sums_exponentials(const Arithmetic& arithmetic) {
  return arithmetic.terms == Terms::exponentials || arithmetic.terms == Terms::logarithms;
}

/// As a softmax does, and a loss with a margin or a logarithm.
bool adds_terms_for_zeros(const Call& call, const Arithmetic& arithmetic) {
  return sums_exponentials(arithmetic) || ops::row_of(call.op).has(ops::kCountsZeros);
}

/// The program without these steps. What they read becomes outputs, and later steps read inputs in
/// place of their results. Where shapes vary from run to run, those later steps go too.
Case around(const std::set<std::string>& steps, Case c, const Evaluation& eager) {
  const auto is_left_out = [&](const std::string& name) { return steps.contains(name); };
  std::vector<Ref> outputs = c.outputs;
  for (const std::string& name : steps) {
    for (const Ref& operand : refs_of(*find_step(c, name))) {
      if (find_step(c, operand.name) != nullptr && std::ranges::count(outputs, operand) == 0)
        outputs.push_back(operand);
    }
    if (samples_of(c) > 1 || !c.later_calls.empty()) continue;
    const StepTrace& trace = eager.steps.at(name);
    for (size_t i = 0; i < trace.results.size(); ++i) {
      const Ref given{unused_name(c, name + "_given")};
      c.inputs.push_back({given.name, {trace.results[i], Bernoulli{}}});
      redirect(c, {name, trace.several ? static_cast<int>(i) : -1}, given);
    }
  }
  std::erase_if(outputs, [&](const Ref& output) {
    return std::ranges::any_of(ancestors(c, output.name), is_left_out);
  });
  c.outputs = std::move(outputs);
  return pruned(std::move(c));
}

/// Adds a step that sums the exponentials of its one operand, on logits of its own. They are spread
/// so far below 0 that only a few count.
void add_on_sparse_logits(Step step, const Case& own, std::span<const Evaluation> samples,
                          Case& c) {
  constexpr double kLowestLogit = -60'000;
  if (!is_operator(step) || writes_in_place(step) || refs_of(step).size() != 1) return;
  const Call& first = samples[0].steps.at(step.name).calls.at(0);
  if (!sums_exponentials(arithmetic_of(first)) || !is_float(first.operands.at(0).dtype)) return;
  std::vector<Shape> shapes;
  double low = 0;
  for (const Evaluation& sample : samples) {
    const Call& call = sample.steps.at(step.name).calls.at(0);
    shapes.push_back(call.operands.at(0).shape);
    low = std::min(low, -static_cast<double>(arithmetic_of(call).length) / kSparseTerms);
  }
  Input logits{unused_name(c, step.name + "_logits"), {first.operands[0], Uniform{low, 0}}};
  if (std::ranges::any_of(shapes,
                          [&](const Shape& each) { return each.size() != shapes[0].size(); }))
    return;
  set_sweep(logits, std::span(shapes).subspan(1));
  // The backend has only shown that it takes the sweeps that the case's own inputs have.
  const auto is_known = [&](const auto& axis) {
    return std::ranges::any_of(own.inputs, [&](const Input& input) {
      return std::ranges::any_of(input.sweep,
                                 [&](const auto& each) { return each.second == axis.second; });
    });
  };
  if (low < kLowestLogit || !std::ranges::all_of(logits.sweep, is_known)) return;
  walk(step, [&](Arg& arg) {
    if (arg.is<Ref>()) arg = Ref{logits.name};
  });
  c.inputs.push_back(std::move(logits));
  c.outputs.push_back({step.name});
  c.steps.push_back(std::move(step));
}

}  // namespace

std::optional<Case> refilled(Case c, const Fill& fill, bool weights_too) {
  // Scales are among its weights, and not any value is a scale.
  if (weights_too && is_quantised(c)) return std::nullopt;
  bool changed = false;
  const auto refill = [&](Input& input) {
    if (!is_inexact(input.spec.type.dtype) || input.number) return;
    if (input.spec.constant && !weights_too) return;
    input.spec.fill = fill;
    input.spec.sprinkle.clear();
    // Its own recipe may be this very one.
    input.stream = (input.stream.empty() ? input.name : input.stream) + "_other";
    changed = true;
  };
  std::ranges::for_each(c.inputs, refill);
  for (std::vector<Input>& call : c.later_calls) std::ranges::for_each(call, refill);
  // A module holds its weights itself.
  if (weights_too) c.original.reset();
  return changed ? std::optional(std::move(c)) : std::nullopt;
}

std::optional<Case> with_exact_values(const Case& c, const Evaluation& eager, const Rules& rules,
                                      const Evaluate& evaluate) {
  if (!is_one_call(c) || !stays_exact(c, eager, rules)) return std::nullopt;
  const auto samples = traces_of_samples(c, eager, evaluate);
  if (!samples) return std::nullopt;
  Case exact = c;
  for (size_t sample = 1; sample < samples->size(); ++sample) {
    if (stays_exact(c, (*samples)[sample], rules)) continue;
    // It takes the first sample's sizes, so that the others keep their numbers.
    for (Input& input : exact.inputs) {
      for (auto& [axis, sizes] : input.sweep) sizes.at(sample - 1) = input.spec.type.shape.at(axis);
    }
  }
  return refilled(std::move(exact), RandInt{-1, 2}, true);
}

std::optional<Case> with_sparse_values(const Case& c, const Evaluation& eager,
                                       const Evaluate& evaluate) {
  const auto samples = traces_of_samples(c, eager, evaluate);
  if (!samples) return std::nullopt;
  std::set<std::string> unsuited;
  std::map<std::string, double> shares;
  for (const Evaluation& sample : *samples) {
    for (const auto& [name, step] : sample.steps) {
      double& share = shares.try_emplace(name, 1).first->second;
      for (const Call& call : step.calls) {
        const Arithmetic arithmetic = arithmetic_of(call);
        if (arithmetic.length <= 1) continue;
        const double own = kSparseTerms / static_cast<double>(arithmetic.length);
        share = std::min(share, arithmetic.terms == Terms::products ? std::sqrt(own) : own);
        // Its sum would be as long as before, and of equal terms, whose roundings all go one way.
        if (own < 1.0 / 8 && adds_terms_for_zeros(call, arithmetic)) unsuited.insert(name);
      }
    }
  }
  // One of a later call, or within a region.
  if (std::ranges::any_of(unsuited,
                          [&](const auto& name) { return find_step(c, name) == nullptr; }))
    return std::nullopt;
  Case rest = unsuited.empty() ? c : around(unsuited, c, eager);
  double share = 1;
  for (const auto& [name, own] : shares) {
    if (find_step(c, name) != nullptr && find_step(rest, name) == nullptr) continue;
    if (unsuited.contains(name)) return std::nullopt;
    share = std::min(share, own);
  }
  std::optional<Case> sparse =
      share < 1 ? refilled(std::move(rest), Bernoulli{std::min(share, 0.5)}, true) : std::nullopt;
  if (!c.later_calls.empty() || c.backward || is_quantised(c)) return sparse;
  Case all = std::move(sparse).value_or(Case{c.id});
  for (const std::string& name : unsuited)
    add_on_sparse_logits(*find_step(c, name), c, *samples, all);
  return all.outputs.empty() ? std::nullopt : std::optional(std::move(all));
}

}  // namespace opcliff
