#include "hunt/grouping.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "explain/reducer.h"
#include "explain/signature.h"
#include "graph/sweep.h"
#include "hunt/kin.h"
#include "known/values.h"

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
bool could_meet(const KnownFault& fault, const Case& c) {
  if (input_bytes(fault.reduced) > std::max<int64_t>(input_bytes(c), 1 << 10) * 64) return false;
  std::set<std::string> needed = traits_of(fault.reduced);
  // Reduction tries another float dtype only on a small case.
  if (input_bytes(fault.reduced) > 1 << 12) {
    for (const char* dtype : {"float16", "bfloat16", "float64"}) needed.erase(dtype);
  }
  return fault.bounded || std::ranges::includes(traits_of(c), needed);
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
bool shows_same_nan(const KnownFault& fault, const std::set<std::string>& triggers, const Case& c,
                    const Result& result) {
  const auto is_nonfinite = [](const std::set<std::string>& traits) {
    return traits.contains("nan") || traits.contains("infinite");
  };
  const auto& own = fault.result.mismatch;
  const auto& other = result.mismatch;
  return own && other && is_nonfinite(triggers) && is_nonfinite(traits_of(c)) &&
         ((own->got == "nan" && other->got == "nan") ||
          (own->expected == "nan" && other->expected == "nan"));
}

bool fails_alike(const Result& own, const Result& other) {
  const auto is_of_values = [](const Result& each) {
    return each.mismatch && each.mismatch->bad > 0;
  };
  // A fault that comes and goes does not account for a failure that is there every time.
  if (own.rate && !other.rate) return false;
  // Later steps turn wrong values into NaN, and back.
  return same_fault(own, other) ||
         (own.verdict == other.verdict && is_of_values(own) && is_of_values(other));
}

/// A step's named modes, such as reduce="mean".
std::set<std::string> modes_of(const Step& step) {
  std::set<std::string> modes;
  walk(step, [&](const Arg& arg) {
    if (const auto* text = arg.get<std::string>()) modes.insert(*text);
  });
  return modes;
}

/// Each mode is mostly a kernel of its own, so one that reduction could not reset is needed.
bool has_modes_of(const Pattern& pattern, const Case& c, const Binding& binding) {
  return std::ranges::all_of(pattern.reduced.steps, [&](const Step& own) {
    const auto bound = binding.find(own.name);
    const Step* step = bound != binding.end() ? find_step(c, bound->second.name) : nullptr;
    return step == nullptr || stem(*step) != stem(own) ||
           std::ranges::includes(modes_of(*step), modes_of(own));
  });
}

/// Sizes that fail on two sides of a gap may be two faults, so only the reduced case's side is
/// kept.
Pattern on_own_side(Pattern pattern) {
  for (Condition& each : pattern.conditions) {
    const Input* input = find_input(pattern.reduced, each.of);
    if (input == nullptr || each.gaps.empty()) continue;
    const int64_t own = measure(each, input->spec.type.shape).value_or(1);
    for (auto& [first, last] : each.gaps) {
      if (last < own) first = 0;
      if (first > own) last = INT64_MAX;
    }
  }
  return pattern;
}

/// The places where the graph meets the pattern, in its modes.
std::vector<Binding> places_of(const Pattern& pattern, const Case& c, const Evaluation& shapes) {
  constexpr size_t kMostPlaces = 64;
  std::vector<Binding> places =
      find_matches(on_own_side(pattern), c, shapes, Match::lenient, kMostPlaces);
  std::erase_if(places, [&](const Binding& each) { return !has_modes_of(pattern, c, each); });
  return places;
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
KnownFault widened(KnownFault fault, bool relatives_too, bool cousins_too) {
  for (const Step& step : fault.reduced.steps) {
    const auto allow = [&](std::vector<std::string> globs) {
      for (std::string& glob : globs) fault.siblings.emplace(base_name(step.op), std::move(glob));
    };
    allow(namesakes(stem(step)));
    if (relatives_too) allow(relatives(stem(step)));
    if (cousins_too) allow(cousins(stem(step)));
  }
  const std::vector<Step>& steps = fault.reduced.steps;
  const auto reads = [](const Step& step, const Step& earlier) {
    return std::ranges::count(refs_of(step), earlier.name, &Ref::name) > 0;
  };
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

}  // namespace

KnownFault known_fault(const Finding& finding) {
  return {{finding.reduced, finding.conditions, finding.failing_siblings},
          finding.result,
          finding.depth != Depth::reduced};
}

KnownFault known_fault(Case reduced, const Json& facts) {
  KnownFault fault{{std::move(reduced)}, result_from_json(facts.at("result"))};
  for (const Json& each : facts.at("conditions"))
    fault.conditions.push_back(condition_from_json(each));
  for (const auto& [op, siblings] : facts.at("failing_siblings").items()) {
    for (const Json& sibling : siblings) fault.siblings.emplace(op, sibling);
  }
  return fault;
}

bool is_instance(const KnownFault& fault, const Lead& lead) {
  // Each case of a pack has passed alone, so only a fault of several outputs can account for it.
  if (lead.needs_pack && fault.reduced.outputs.size() < 2) return false;
  return fails_alike(fault.result, lead.result) && could_meet(fault, lead.graph) &&
         !places_of(fault, lead.graph, lead.shapes).empty();
}

bool is_akin(const KnownFault& fault, const Lead& own, const Lead& lead) {
  const Result& result = lead.result;
  if (!own.narrowing.empty() && own.narrowing == lead.narrowing) return true;
  // A process that dies now and then takes whichever case it is running with it.
  if (fault.result.rate && result.rate && result.verdict == Verdict::crash &&
      same_fault(fault.result, result))
    return true;
  const std::set<std::string> triggers = triggers_of(fault.reduced);
  const bool swapped = shows_same_nan(fault, triggers, lead.graph, result);
  const bool special =
      swapped || (same_fault(fault.result, result) && result.mismatch && !triggers.empty() &&
                  std::ranges::includes(traits_of(lead.graph), triggers));
  KnownFault wider = widened(fault, special || same_damage(fault.result, result), special);
  wider.bounded = wider.bounded || swapped;
  if (special) {
    // The sizes and arguments that it takes to show a lost NaN differ from one cousin to the next.
    std::erase_if(wider.conditions, [](const Condition& each) {
      return each.quantity != Condition::Quantity::dtype;
    });
  }
  return is_instance(wider, lead);
}

std::optional<Pattern> region_to_avoid(const KnownFault& fault, const Lead& lead) {
  if (!fault.bounded || !fails_alike(fault.result, lead.result)) return std::nullopt;
  // Along another axis, a length that the fault needs is not the one that its condition names.
  const std::vector<Arg> axes = axis_arguments(lead.graph, lead.shapes);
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
  if (places_of(operators, lead.graph, lead.shapes).empty() ||
      !places_of(crossed, lead.graph, lead.shapes).empty())
    return std::nullopt;
  return region;
}

std::optional<Case> rest_of(Lab& lab, const KnownFault& fault, const Lead& lead) {
  std::set<std::string> taken;
  for (const Binding& place : places_of(fault, lead.graph, lead.shapes)) {
    for (const Step& step : fault.reduced.steps) {
      if (place.contains(step.name)) taken.insert(place.at(step.name).name);
    }
  }
  Case rest = lead.graph;
  std::erase_if(rest.outputs, [&](const Ref& ref) { return taken.contains(ref.name); });
  // What fed those steps would be seen by nothing.
  for (const std::string& name : taken) {
    for (const Ref& ref : refs_of(*find_step(rest, name))) {
      if (find_step(rest, ref.name) != nullptr && !taken.contains(ref.name) &&
          std::ranges::count(rest.outputs, ref) == 0)
        rest.outputs.push_back(ref);
    }
  }
  if (taken.empty() || rest.outputs.empty() || is_symbolic(rest)) return std::nullopt;
  rest.id += "+rest";
  return with_recorded(lab, rest, taken);
}

bool meet_each_other(const KnownFault& a, const KnownFault& b) {
  const auto meets = [](const KnownFault& fault, const KnownFault& other) {
    Pattern pattern = fault;
    for (const auto& [op, sibling] : other.siblings) pattern.siblings.emplace(sibling, op);
    // Two reductions of one fault end on different small sizes, and on different ordinary values.
    std::erase_if(pattern.conditions, [](const Condition& each) {
      return each.quantity == Condition::Quantity::value_class ||
             (each.min && !each.max && *each.min <= 4);
    });
    Evaluation untraced;
    for (const Step& step : other.reduced.steps) untraced.steps.try_emplace(step.name);
    return !places_of(pattern, other.reduced, untraced).empty();
  };
  return meets(a, b) && meets(b, a);
}

}  // namespace opcliff
