#pragma once

#include <vector>

namespace opcliff {

/// The flat through some points: all that can be reached from the first along their differences.
class Directions {
 public:
  using Point = std::vector<double>;

  /// Takes in a point, unless it is within `tolerance` of the flat. Says whether the flat grew.
  bool add(const Point& point, double tolerance);
  /// NaN if the point holds one.
  double distance(const Point& point) const;

 private:
  Point remainder(const Point& point) const;

  Point origin_;
  /// Orthonormal.
  std::vector<Point> basis_;
};

}  // namespace opcliff
