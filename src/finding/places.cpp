#include "finding/places.h"

#include <algorithm>

namespace opcliff {
namespace {

/// A step's named modes, such as reduce="mean".
std::set<std::string> named_modes(const Step& step) {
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
           std::ranges::includes(named_modes(*step), named_modes(own));
  });
}

/// One operator is mostly one kernel, in place or not. But a write among other steps tests an
/// optimiser's account of memory, which the same steps without it do not.
bool has_writes_of(const Pattern& pattern, const Case& c, const Binding& binding) {
  const std::vector<Step>& steps = pattern.reduced.steps;
  return steps.size() == 1 || std::ranges::all_of(steps, [&](const Step& own) {
           const auto bound = binding.find(own.name);
           const Step* step = bound != binding.end() ? find_step(c, bound->second.name) : nullptr;
           return step == nullptr || !writes_in_place(own) || writes_in_place(*step);
         });
}

}  // namespace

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

std::vector<Binding> places_of(const Pattern& pattern, const Case& c, const Evaluation& shapes) {
  constexpr size_t kMostPlaces = 64;
  std::vector<Binding> places =
      find_matches(on_own_side(pattern), c, shapes, Match::lenient, kMostPlaces);
  std::erase_if(places, [&](const Binding& each) {
    return !has_modes_of(pattern, c, each) || !has_writes_of(pattern, c, each);
  });
  return places;
}

}  // namespace opcliff
