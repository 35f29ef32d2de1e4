#include "oracle/directions.h"

#include <cmath>
#include <numeric>

namespace opcliff {
namespace {

double dot_of(const Directions::Point& a, const Directions::Point& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

bool Directions::add(const Point& point, double tolerance) {
  if (origin_.empty()) origin_ = point;
  Point direction = remainder(point);
  const double length = std::sqrt(dot_of(direction, direction));
  if (!std::isfinite(length) || length <= tolerance) return false;
  for (double& each : direction) each /= length;
  basis_.push_back(std::move(direction));
  return true;
}

double Directions::distance(const Point& point) const {
  const Point rest = remainder(point);
  return std::sqrt(dot_of(rest, rest));
}

Directions::Point Directions::remainder(const Point& point) const {
  Point rest = point;
  for (size_t i = 0; i < rest.size(); ++i) rest[i] -= origin_.at(i);
  // The second pass removes what rounding left in the first.
  for (int pass = 0; pass < 2; ++pass) {
    for (const Point& direction : basis_) {
      const double share = dot_of(rest, direction);
      for (size_t i = 0; i < rest.size(); ++i) rest[i] -= share * direction[i];
    }
  }
  return rest;
}

}  // namespace opcliff
