// Chooses two sizes as the axes of a finding's plot, and places every run on it.

#include <algorithm>

#include "explain/size_space.h"

namespace opcliff {

SizeMap map_sizes(const SizeSpace& space, const std::vector<Condition>& conditions) {
  using enum Condition::Quantity;
  const Case& base = space.sizer().base();
  if (base.inputs.empty()) return {};
  std::vector<Condition> axes;
  for (const Condition& each : conditions) {
    if (is_on_size(each)) axes.push_back(each);
  }
  const auto is_length = [](const Condition& each) { return each.axes.size() == 1; };
  const std::string of = axes.empty() ? base.inputs[0].name : axes[0].of;
  if (axes.size() < 2 && std::ranges::none_of(axes, is_length)) axes.push_back({dim, of, {-1}});
  if (axes.size() < 2) axes.push_back({Condition::Quantity::numel, of});
  std::stable_partition(axes.begin(), axes.begin() + 2, is_length);

  // A pattern has no bounds to draw, so its axis is the plain size.
  const auto plain = [](const Condition& each) -> Condition {
    if (each.quantity <= product) return each;
    if (each.axes.empty()) return {Condition::Quantity::numel, each.of};
    return {each.axes.size() == 1 ? dim : product, each.of, each.axes};
  };
  SizeMap map{plain(axes[0]), plain(axes[1])};
  const auto add = [&](const SizedCase& sized, Sign sign) {
    if (sign == Sign::other) return;
    const auto type = [&](const Condition& each) { return sized.type(each.of); };
    if (std::ranges::any_of(axes, [&](const Condition& each) { return type(each) == nullptr; }))
      return;
    // A pass that is owed to a third condition would contradict the picture.
    if (!std::all_of(axes.begin() + 2, axes.end(),
                     [&](const Condition& each) { return allows(each, *type(each)); }))
      return;
    const auto x = measure(map.x, type(map.x)->shape);
    const auto y = measure(map.y, type(map.y)->shape);
    if (x && y) map.points.insert({*x, *y, sign == Sign::fails});
  };
  add(space.cases().at(space.sizer().sizes()), Sign::fails);
  for (const auto& [sizes, sized] : space.cases())
    add(sized, space.prober().known(sized.hash).sign);
  // A small case that fails on other values has only passed by luck.
  std::erase_if(map.points, [&](const SizeMap::Point& point) {
    return !point.fails && map.points.contains({point.x, point.y, true});
  });
  return map;
}

}  // namespace opcliff
