#include "finding/kernel_region.h"

#include <algorithm>

#include "graph/calls.h"
#include "space/assumption.h"
#include "space/facet.h"

namespace opcliff {
namespace {

bool call_meets(const Condition& condition, const Case& c) {
  const auto may_fail = [&](std::string_view option) {
    return std::ranges::count(condition.passes_with, option) == 0;
  };
  if (condition.name == kUpstream && condition.quantity == Condition::Quantity::layout)
    return c.backward && may_fail(name(c.backward->upstream));
  const Input* input = find_input(c, condition.of);
  switch (condition.quantity) {
    case Condition::Quantity::gradient:
      return c.backward && (condition.values.empty() ||
                            std::ranges::any_of(condition.values, [&](const std::string& other) {
                              const Input* skipped = find_input(c, other);
                              return skipped == nullptr || !skipped->differentiated;
                            }));
    case Condition::Quantity::layout:
      return may_fail(option_in(c, Facet::Kind::layout, condition.of));
    case Condition::Quantity::attribute:
      return may_fail(option_in(c, Facet::Kind::argument, condition.name));
    case Condition::Quantity::value_class:
      return std::ranges::count(condition.values, option_in(c, Facet::Kind::values, condition.of)) >
             0;
    case Condition::Quantity::unequal:
      return length_of(c, {condition.of, condition.axes.at(0)}) !=
             length_of(
                 c, {condition.values.at(0),
                     static_cast<int>(std::strtol(condition.values.at(1).c_str(), nullptr, 10))});
    default: return input == nullptr || allows(condition, input->spec.type);
  }
}

}  // namespace

bool is_in_region(const std::vector<Condition>& conditions, const Case& c) {
  const bool needs_calls =
      std::ranges::count(conditions, Condition::Quantity::calls, &Condition::quantity) > 0;
  if (needs_calls && c.later_calls.empty()) return false;
  // The conditions of such a fault describe the first call, and any other may be the one to fail.
  for (int call = 0; call < calls_of(c); ++call) {
    const Case alone = with_calls(c, {call});
    if (std::ranges::all_of(conditions, [&](const auto& each) { return call_meets(each, alone); }))
      return true;
  }
  return false;
}

}  // namespace opcliff
