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
    int64_t end = 0, step = 1;
  };
  std::optional<Cut> cut;
};

}  // namespace opcliff::catalog
