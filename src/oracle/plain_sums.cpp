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

namespace opcliff {
namespace {

/// About how many terms of a sparse sum are not zero. bfloat16 counts exactly to eight times that.
constexpr double kSparseTerms = 32;

/// An operator with an integer-valued result but a factor of its own, as add has in `alpha`.
bool has_fractional_literal(const Step& step) {
  bool found = false;
  walk(step, [&](const Arg& arg) {
    const auto* real = arg.get<double>();
    found = found || (real != nullptr && (*real != std::trunc(*real) || std::fabs(*real) > 4));
  });
  return found;
}

/// How many times longer than in the first sample a sum can be in this one.
double growth_at(const Case& c, int sample) {
  double growth = 1;
  for (const Input& input : c.inputs) {
    const auto first = static_cast<double>(std::max<int64_t>(numel(input.spec.type.shape), 1));
    growth = std::max(growth, static_cast<double>(numel(shape_at(input, sample))) / first);
  }
  return growth;
}

bool stays_exact(const Case& c, const Evaluation& eager, const Rules& rules, double growth) {
  // With inputs of -1, 0 and 1, this bounds the sum of the terms' magnitudes.
  std::map<std::string, double> bounds;
  for (const Step& step : c.steps) {
    if (!is_operator(step) || has_fractional_literal(step)) return false;
    const Call& call = eager.steps.at(step.name).calls.at(0);
    if (!keeps_integers_exact(call)) return false;
    double product = 1;
    double sum = 0;
    for (const Ref& ref : refs_of(step)) {
      const double bound = bounds.try_emplace(ref.name, 1).first->second;
      product *= bound;
      sum += bound;
    }
    const bool moves = rounding_of(call) == Rounding::exact;
    const double terms = terms_of(call) > 1 ? static_cast<double>(terms_of(call)) * growth : 1;
    const double bound = terms * (moves ? product : std::max(product, sum));
    if (bound > std::ldexp(1.0, significand_bits(precision_of(call, rules)))) return false;
    bounds[step.name] = bound;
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
void add_on_sparse_logits(Step step, const StepTrace& trace, Case& c) {
  constexpr double kLowestLogit = -60'000;
  if (!is_operator(step) || writes_in_place(step) || refs_of(step).size() != 1) return;
  const Call& call = trace.calls.at(0);
  const Arithmetic arithmetic = arithmetic_of(call);
  if (!sums_exponentials(arithmetic) || !is_float(call.operands.at(0).dtype)) return;
  const double low = -static_cast<double>(arithmetic.length) / kSparseTerms;
  if (low < kLowestLogit) return;
  const Ref logits{unused_name(c, step.name + "_logits")};
  c.inputs.push_back({logits.name, {call.operands[0], Uniform{low, 0}}});
  walk(step, [&](Arg& arg) {
    if (arg.is<Ref>()) arg = logits;
  });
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

std::optional<Case> with_exact_values(const Case& c, const Evaluation& eager, const Rules& rules) {
  if (!is_one_call(c) || !stays_exact(c, eager, rules, 1)) return std::nullopt;
  Case exact = c;
  for (int sample = 1; sample < samples_of(c); ++sample) {
    if (stays_exact(c, eager, rules, growth_at(c, sample))) continue;
    // It takes the first sample's sizes, so that the others keep their numbers.
    for (Input& input : exact.inputs) {
      for (auto& [axis, sizes] : input.sweep)
        sizes.at(static_cast<size_t>(sample - 1)) = input.spec.type.shape.at(axis);
    }
  }
  return refilled(std::move(exact), RandInt{-1, 2}, true);
}

std::optional<Case> with_sparse_values(const Case& c, const Evaluation& eager) {
  double growth = 1;
  for (int sample = 1; sample < samples_of(c); ++sample)
    growth = std::max(growth, growth_at(c, sample));
  const auto wanted = [&](const Arithmetic& arithmetic) {
    return kSparseTerms / (static_cast<double>(arithmetic.length) * growth);
  };
  // Its sum would be as long as before, and of equal terms, whose roundings all go one way.
  const auto stays_long = [&](const Call& call) {
    const Arithmetic arithmetic = arithmetic_of(call);
    return arithmetic.length > 1 && wanted(arithmetic) < 1.0 / 8 &&
           adds_terms_for_zeros(call, arithmetic);
  };
  std::set<std::string> unsuited;
  for (const auto& [name, step] : eager.steps) {
    if (std::ranges::none_of(step.calls, stays_long)) continue;
    // One of a later call, or within a region.
    if (find_step(c, name) == nullptr) return std::nullopt;
    unsuited.insert(name);
  }
  Case rest = unsuited.empty() ? c : around(unsuited, c, eager);
  double share = 1;
  for (const auto& [name, step] : eager.steps) {
    if (find_step(c, name) != nullptr && find_step(rest, name) == nullptr) continue;
    if (unsuited.contains(name)) return std::nullopt;
    for (const Call& call : step.calls) {
      const Arithmetic arithmetic = arithmetic_of(call);
      if (arithmetic.length <= 1) continue;
      const double own = wanted(arithmetic);
      share = std::min(share, arithmetic.terms == Terms::products ? std::sqrt(own) : own);
    }
  }
  std::optional<Case> sparse =
      share < 1 ? refilled(std::move(rest), Bernoulli{std::min(share, 0.5)}, true) : std::nullopt;
  if (samples_of(c) > 1 || !c.later_calls.empty() || c.backward || is_quantised(c)) return sparse;
  Case all = std::move(sparse).value_or(Case{c.id});
  for (const std::string& name : unsuited)
    add_on_sparse_logits(*find_step(c, name), eager.steps.at(name), all);
  return all.outputs.empty() ? std::nullopt : std::optional(std::move(all));
}

}  // namespace opcliff
