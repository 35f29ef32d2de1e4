#include <algorithm>

#include "explain/finding.h"

namespace opcliff {

SizeMap map_sizes(Lab& lab, const std::vector<Condition>& conditions, const Case& base,
                  const std::vector<Case>& tried) {
  using enum Condition::Quantity;
  if (base.inputs.empty()) return {};
  std::vector<Condition> axes;
  for (const Condition& each : conditions) {
    if (each.quantity <= product || each.quantity == remainder) axes.push_back(each);
  }
  const auto is_length = [](const Condition& each) {
    return each.quantity == dim || each.quantity == remainder;
  };
  const std::string of = axes.empty() ? base.inputs[0].name : axes[0].of;
  if (axes.size() < 2 && std::ranges::none_of(axes, is_length)) axes.push_back({dim, of, {-1}});
  if (axes.size() < 2) axes.push_back({Condition::Quantity::numel, of});
  std::stable_partition(axes.begin(), axes.begin() + 2, is_length);

  SizeMap map{axes[0], axes[1]};
  if (map.x.quantity == remainder) map.x = {dim, map.x.of, map.x.axes};
  if (map.y.quantity == remainder) map.y = {dim, map.y.of, map.y.axes};
  const auto add = [&](const Case& c, Sign sign) {
    const Evaluation* shapes = sign != Sign::other ? lab.shapes(c) : nullptr;
    const auto type = [&](const Condition& each) {
      return shapes != nullptr ? type_of(c, *shapes, {each.of}) : nullptr;
    };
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
  add(base, Sign::fails);
  for (const Case& c : tried) add(c, lab.known_sign(c));
  // A small case that fails on other values has only passed by luck.
  std::erase_if(map.points, [&](const SizeMap::Point& point) {
    return !point.fails && map.points.contains({point.x, point.y, true});
  });
  return map;
}

}  // namespace opcliff
