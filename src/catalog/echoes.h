#pragma once

#include <optional>

#include "catalog/edges.h"
#include "graph/arg.h"

namespace opcliff::catalog {

/// What the steps of a tangle have drawn, and later ones draw again. Rewrites wait for such
/// coincidences: one axis, an order that undoes another, a slice that starts where another ends.
/// Draws that are independent hardly ever have them.
struct Echoes {
  /// How often a draw echoes an earlier one, where it can. Near 1, a tangle is mostly a pattern as
  /// an optimiser looks for it; lower down, it is a near miss of one.
  double fidelity = 1;
  /// The few sizes that axes have, and how often one has a single element instead.
  Shape sizes;
  double ones = 0;
  /// How often a weight is a constant, and an axis is counted from the back.
  double constants = 0, backwards = 0;
  /// The views that a new operand may come through.
  std::vector<Aim> layouts;
  /// Some value may not be contiguous.
  bool strided = false;

  std::optional<size_t> axis;
  Shape order;
  std::optional<Arg> number;
  /// The last part that was taken of a value.
  struct Cut {
    Ref of;
    size_t axis = 0;
    int64_t end = 0, step = 1, length = 1;
  };
  std::optional<Cut> cut;
};

struct Value;

// What the operators that move elements draw in a tangle.

/// The shape of an earlier value, but for a last axis that takes what is left; or the same sizes
/// in another order.
std::optional<Shape> echoed_shape(Draft& d, const Value& x);
/// In a tangle, any of the axes of one element that `x` has.
Shape squeeze_own_axis(Draft& d, const Value& x);
/// Where a new axis goes. In a tangle, that is often the last step's axis.
size_t place_for_an_axis(Draft& d, const Value& x);
/// The last order undone or done again; or a new one, which often leaves the first axes alone.
Shape echoed_order(Draft& d, Shape order);
/// Often two axes that the last order exchanged, or the last two.
std::pair<size_t, size_t> echoed_pair(Draft& d, const Value& x, size_t first, size_t second);
/// The cut of `x` that this one goes on from, if a tangle has one that left something.
const Echoes::Cut* cut_to_follow(Draft& d, const Value& x, size_t axis);
/// `x` and the values of a tangle that fit beside it, and now and then a new input.
std::vector<Value> echoed_parts(Draft& d, const Value& x, size_t axis, bool stacks);

}  // namespace opcliff::catalog
