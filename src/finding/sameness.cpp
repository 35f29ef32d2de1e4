// Whether a failing case shows a known fault.

#include "finding/sameness.h"

#include <algorithm>
#include <cmath>

#include "finding/kernel_region.h"
#include "finding/places.h"
#include "graph/kernel_step.h"
#include "graph/values.h"
#include "ops/kin.h"
#include "ops/operator.h"
#include "result/symptoms.h"

namespace opcliff {
namespace {

std::set<std::string> traits_of(const Case& c) {
  std::set<std::string> traits;
  for (const Input& input : c.inputs) {
    for (std::string& each : extreme_classes(input)) traits.insert(std::move(each));
    traits.emplace(name(input.spec.type.dtype));
    // Reduction moves to float32 where it can, so that stands for any float.
    if (is_float(input.spec.type.dtype)) traits.emplace("float32");
    if (numel(input.spec.type.shape) == 0) traits.emplace("empty");
    if (!input.sweep.empty()) traits.emplace("symbolic");
  }
  return traits;
}

/// What reduction could not take away is needed, even where no condition says so: a large size,
/// and, until conditions have been looked for, dtypes and special values.
bool could_meet(const Fault& fault, const Case& c) {
  if (input_bytes(fault.reduced) > std::max<int64_t>(input_bytes(c), 1 << 10) * 64) return false;
  std::set<std::string> needed = traits_of(fault.reduced);
  // Reduction tries another float dtype only on a small case.
  if (input_bytes(fault.reduced) > 1 << 12) {
    for (const char* dtype : {"float16", "bfloat16", "float64"}) needed.erase(dtype);
  }
  return fault.is_bounded() || std::ranges::includes(traits_of(c), needed);
}

/// The special inputs that reduction could not take away.
std::set<std::string> triggers_of(const Case& c) {
  std::set<std::string> triggers = traits_of(c);
  std::erase_if(triggers, [](const std::string& trait) {
    return trait != "nan" && trait != "infinite" && trait != "empty";
  });
  return triggers;
}

/// An infinity and a NaN are one trigger where both lose a NaN of the result, or both make one.
bool shows_same_nan(const Fault& fault, const std::set<std::string>& triggers, const Case& c,
                    const Result& result) {
  const auto is_nonfinite = [](const std::set<std::string>& traits) {
    return traits.contains("nan") || traits.contains("infinite");
  };
  const auto is_nan = [](const Observed& observed) {
    const auto* real = std::get_if<double>(std::get_if<Scalar>(&observed));
    return real != nullptr && std::isnan(*real);
  };
  const auto& own = fault.result.mismatch;
  const auto& other = result.mismatch;
  return own && other && is_nonfinite(triggers) && is_nonfinite(traits_of(c)) &&
         ((is_nan(own->got) && is_nan(other->got)) ||
          (is_nan(own->expected) && is_nan(other->expected)));
}

/// The axes that a case's steps are told to work along.
std::vector<Arg> axis_arguments(const Case& c, const Evaluation& shapes) {
  std::vector<Arg> axes;
  for (const Step& step : c.steps) {
    const std::vector<Parameter>& parameters = shapes.steps.at(step.name).parameters;
    for (size_t i = 0; i < parameters.size(); ++i) {
      const Arg* given = find_arg(step, i, parameters[i].name);
      if (given != nullptr && parameters[i].name.starts_with("dim")) axes.push_back(*given);
    }
  }
  return axes;
}

/// The fault with other operators allowed in the places of its own, where they would be the same.
Fault widened(Fault fault, bool relatives_too, bool cousins_too) {
  for (const Step& step : fault.reduced.steps) {
    const auto allow = [&](std::vector<std::string> kin) {
      for (std::string& other : kin) fault.siblings.emplace(base_name(step.op), std::move(other));
    };
    allow(namesakes(stem(step)));
    // An optimiser takes all the ways to write one move for the same.
    const bool moves =
        fault.reduced.steps.size() > 1 && ops::row_of(step.op).kind == ops::Kind::moves;
    if (relatives_too || moves) allow(relatives(stem(step)));
    if (cousins_too) allow(cousins(stem(step)));
  }
  const std::vector<Step>& steps = fault.reduced.steps;
  const auto reads = [](const Step& step, const Step& earlier) {
    return std::ranges::count(refs_of(step), earlier.name, &Ref::name) > 0;
  };
  // A rewrite that needs one exact size needs it to equal another, or an argument. It goes wrong at
  // other sizes and ranks too, where those are equal.
  const auto is_exact = [](const Condition& each) {
    return is_on_size(each) && each.min && each.min == each.max;
  };
  if (steps.size() > 1 && std::ranges::any_of(fault.conditions, is_exact)) {
    std::erase_if(fault.conditions, [](const Condition& each) {
      return is_on_size(each) || each.quantity == Condition::Quantity::rank;
    });
  }
  if (steps.size() == 3 && steps[1].op != steps[0].op && steps[1].op != steps[2].op &&
      reads(steps[1], steps[0]) && reads(steps[2], steps[1])) {
    // A fusion of two operators is often made through whatever lies between them. The smallest
    // size that shows it then depends on that.
    fault.siblings.emplace(base_name(steps[1].op), "*");
    std::erase_if(fault.conditions, [](const Condition& each) {
      return each.quantity <= Condition::Quantity::product && each.min && *each.min <= 64;
    });
  }
  return fault;
}

bool is_instance(const Fault& fault, const Failure& failure) {
  // Each case of a pack has passed alone, so only a fault of several outputs can account for it.
  if (failure.needs_pack && fault.reduced.outputs.size() < 2) return false;
  return fails_alike(fault.result, failure.result) && could_meet(fault, failure.graph) &&
         !places_of(fault, failure.graph, failure.shapes).empty();
}

/// All of a kernel's faults have one operator, so only their conditions tell them apart.
bool is_kernel_instance(const Fault& fault, const Failure& failure) {
  const Case& c = failure.graph;
  if (!tests_a_kernel(fault.reduced) || fault.reduced.steps[0].name != c.steps[0].name)
    return false;
  // A failure of the search has been run only once.
  Result steady = fault.result;
  steady.rate.reset();
  // Its conditions in bytes differ with each dtype, and would make several faults of one.
  const auto& own = fault.result.mismatch;
  const auto& other = failure.result.mismatch;
  if (own && other && own->kind == Mismatch::Kind::overrun && other->kind == own->kind &&
      own->got == other->got)
    return true;
  const bool strays = is_giant(fault.reduced) && is_giant(c);
  return (strays || fails_alike(steady, failure.result)) && is_in_region(fault.conditions, c) &&
         (fault.is_bounded() || is_giant(fault.reduced) == is_giant(c));
}

/// What keeps track of inputs that share memory does so for any operator.
bool is_same_error_of_sharing(const Fault& fault, const Failure& failure) {
  const auto shares_memory = [](const Case& c) {
    return std::ranges::any_of(c.inputs, [](const Input& input) { return !input.storage.empty(); });
  };
  const std::vector<std::string>& own = fault.result.python_backtrace;
  const std::vector<std::string>& other = failure.result.python_backtrace;
  return fault.result.verdict == Verdict::error && shares_memory(fault.reduced) &&
         shares_memory(failure.graph) && same_damage(fault.result, failure.result) &&
         !own.empty() && !other.empty() && own[0] == other[0];
}

/// A rewrite that mistakes an axis gives wrong values where the sizes are equal, and else a wrong
/// shape.
bool misplaces(const Result& result) {
  const auto& mismatch = result.mismatch;
  return mismatch && mismatch->where.gradient_of.empty() &&
         (mismatch->kind == Mismatch::Kind::shape || mismatch->kind == Mismatch::Kind::values);
}

bool is_akin(const Fault& fault, const Failure& failure) {
  const Result& result = failure.result;
  if (is_same_error_of_sharing(fault, failure)) return true;
  if (!fault.narrowing.empty() && fault.narrowing == failure.narrowing) return true;
  // A process that dies now and then takes whichever case it is running with it. Damaged memory
  // ends it in a different place each time, so a death that never came again needs no likeness.
  const auto dies_at_times = [](const Result& each) {
    return each.rate && each.verdict == Verdict::crash;
  };
  if (dies_at_times(fault.result) && dies_at_times(result) &&
      (same_symptom(fault.result, result) ||
       (result.rate->failures == 1 && !result.signal.empty() && !fault.result.signal.empty())))
    return true;
  const std::set<std::string> triggers = triggers_of(fault.reduced);
  const bool swapped = shows_same_nan(fault, triggers, failure.graph, result);
  const bool special =
      swapped || (same_symptom(fault.result, result) && result.mismatch && !triggers.empty() &&
                  std::ranges::includes(traits_of(failure.graph), triggers));
  Fault wider = widened(fault, special || same_damage(fault.result, result), special);
  if (swapped) wider.depth = Depth::bounded;
  if (fault.reduced.steps.size() > 1 && misplaces(fault.result) && misplaces(result))
    wider.result.mismatch = result.mismatch;
  if (special) {
    // The sizes and arguments that it takes to show a lost NaN differ from one cousin to the next.
    std::erase_if(wider.conditions, [](const Condition& each) {
      return each.quantity != Condition::Quantity::dtype;
    });
  }
  return is_instance(wider, failure);
}

}  // namespace

bool fails_alike(const Result& own, const Result& other) {
  // A fault that comes and goes does not account for a failure that is there every time.
  if (own.rate && !other.rate) return false;
  // Later steps turn wrong values into NaN, and back.
  return same_symptom(own, other) || wrong_alike(own, other);
}

Sameness sameness(const Fault& known, const Failure& failure) {
  if (tests_a_kernel(failure.graph))
    return is_kernel_instance(known, failure) ? Sameness::same : Sameness::different;
  if (is_instance(known, failure)) return Sameness::same;
  return is_akin(known, failure) ? Sameness::akin : Sameness::different;
}

std::optional<Pattern> region_to_avoid(const Fault& fault, const Failure& failure) {
  if (!fault.is_bounded() || !fails_alike(fault.result, failure.result)) return std::nullopt;
  // Along another axis, a length that the fault needs is not the one that its condition names.
  const std::vector<Arg> axes = axis_arguments(failure.graph, failure.shapes);
  const bool is_last_axis = std::ranges::all_of(
      axes, [](const Arg& axis) { return axis == Arg(int64_t{-1}) || axis == int_list({-1}); });
  Pattern region = on_own_side(fault);
  Pattern crossed = region;
  // Reduction shrinks sizes and moves to float32, so those are the conditions that it can cross.
  std::erase_if(crossed.conditions, [&](const Condition& each) {
    const bool is_floor = each.min && !each.max && each.gaps.empty();
    const bool is_size = is_on_size(each) || each.quantity == Condition::Quantity::rank;
    return find_input(fault.reduced, each.of) == nullptr ||
           (is_size ? is_floor || (!each.axes.empty() && !is_last_axis)
                    : each.quantity != Condition::Quantity::dtype);
  });
  const Pattern operators{fault.reduced, {}, fault.siblings};
  if (places_of(operators, failure.graph, failure.shapes).empty() ||
      !places_of(crossed, failure.graph, failure.shapes).empty())
    return std::nullopt;
  return region;
}

}  // namespace opcliff
