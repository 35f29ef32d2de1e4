#include "catalog/echoes.h"

#include <numeric>

#include "catalog/draft.h"

namespace opcliff::catalog {

std::optional<Shape> echoed_shape(Draft& d, const Value& x) {
  if (d.echoes() == nullptr || numel(x.shape) == 0) return std::nullopt;
  const auto front = [](const Value& each) { return part(each.shape, 0, each.rank() - 1); };
  const std::vector<const Value*> earlier = d.values_that([&](const Value& each) {
    return each.rank() > 0 && numel(each.shape) > 0 && numel(x.shape) % numel(front(each)) == 0 &&
           front(each) != front(x);
  });
  if (!earlier.empty() && d.echo()) {
    const Shape leading = front(*earlier[d.position(earlier.size())]);
    return joined(leading, {numel(x.shape) / numel(leading)});
  }
  if (!d.chance(0.2)) return std::nullopt;
  Shape turned;
  for (const int64_t axis : d.shuffled(x.rank()))
    turned.push_back(x.shape[static_cast<size_t>(axis)]);
  return turned.empty() ? std::nullopt : std::optional(turned);
}

Shape squeeze_own_axis(Draft& d, const Value& x) {
  Shape result = x.shape;
  std::erase(result, 1);
  require(result != x.shape);
  if (!d.mentions("dim")) return result;
  size_t axis = d.axis(x);
  // Any other axis is left as it is.
  if (d.chance(0.9)) {
    while (x.shape[axis] != 1) axis = d.position(x.rank());
  }
  d.let("dim", d.dim(axis, x.rank()));
  return x.shape[axis] == 1 ? without(x.shape, axis) : x.shape;
}

size_t place_for_an_axis(Draft& d, const Value& x) {
  if (d.echoes() == nullptr) return d.position(x.rank() + 1);
  std::optional<size_t>& axis = d.echoes()->axis;
  if (!axis || *axis > x.rank() || !d.echo()) axis = d.position(x.rank() + 1);
  return *axis;
}

Shape echoed_order(Draft& d, Shape order) {
  Shape& last = d.echoes()->order;
  if (last.size() == order.size() && d.echo()) {
    for (size_t axis = 0; axis < last.size(); ++axis)
      order[static_cast<size_t>(last[axis])] = static_cast<int64_t>(axis);
    if (d.chance(0.15)) order = last;
  } else if (order.size() > 2 && d.chance(0.4)) {
    const int64_t kept = d.between(1, std::ssize(order) - 2);
    std::ranges::stable_sort(order, {}, [&](int64_t axis) { return std::min(axis, kept); });
    if (std::ranges::is_sorted(order)) std::swap(order.back(), order[order.size() - 2]);
  }
  return last = order;
}

std::pair<size_t, size_t> echoed_pair(Draft& d, const Value& x, size_t first, size_t second) {
  Shape& last = d.echoes()->order;
  if (last.size() == x.rank() && !std::ranges::is_sorted(last) && d.echo()) {
    while (std::cmp_equal(last[first], first)) first = (first + 1) % x.rank();
    second = static_cast<size_t>(last[first]);
  } else if (d.chance(0.35)) {
    first = x.rank() - 2;
    second = x.rank() - 1;
  }
  last.resize(x.rank());
  std::iota(last.begin(), last.end(), 0);
  std::swap(last[first], last[second]);
  return {first, second};
}

const Echoes::Cut* cut_to_follow(Draft& d, const Value& x, size_t axis) {
  if (d.echoes() == nullptr) return nullptr;
  const std::optional<Echoes::Cut>& cut = d.echoes()->cut;
  const bool follows = cut && cut->of == x.ref && cut->axis == axis && cut->end < x.shape[axis];
  return follows && d.echo() ? &*cut : nullptr;
}

std::vector<Value> echoed_parts(Draft& d, const Value& x, size_t axis, bool stacks) {
  const auto fits = [&](const Value& each) {
    if (each.rank() != x.rank() || each.ref == x.ref) return false;
    return stacks ? each.shape == x.shape : without(each.shape, axis) == without(x.shape, axis);
  };
  std::vector<Value> parts;
  for (const Value* each : d.earlier_values(x.dtype, fits)) parts.push_back(*each);
  if (parts.size() > 1 && d.chance(0.25))
    parts.erase(parts.begin() + d.between(0, std::ssize(parts) - 1));
  parts.push_back(x);
  if (parts.size() == 1 || d.chance(0.2)) {
    Value other = x;
    if (!stacks && d.chance(0.6)) other.shape[axis] = d.size(1, 8);
    if (d.chance(0.9)) other.ref = d.add({"y", x.dtype, other.shape});
    parts.insert(parts.begin() + d.between(0, std::ssize(parts)), other.ref == x.ref ? x : other);
  }
  if (!d.echo()) std::swap(parts[d.position(parts.size())], parts.back());
  return parts;
}

}  // namespace opcliff::catalog
