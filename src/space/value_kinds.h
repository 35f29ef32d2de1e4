#pragma once

#include <span>

#include "tensor/spec.h"

// The kinds of value that a kernel's inputs are given. Each has a name, which conditions and
// assumptions use.
namespace opcliff {

struct ValueKind {
  std::string_view name;
  Fill fill;
  std::vector<Scalar> sprinkle;
};

/// Those for floats, the plainest first.
std::span<const ValueKind> float_kinds();

/// The kind "large" for integers: all that a narrow dtype holds, or more than 16 bits do.
Fill large_integers(Dtype dtype);

/// The name of the kind that has this recipe; "example" for given values; and else "ordinary".
std::string_view values_name(const TensorSpec& spec);
std::vector<std::string> values_names();

/// A recipe for values like these, at any size. It leaves out what is not finite.
Fill fill_like(const Tensor& values);

/// The least and the greatest value that the recipe may give. Both are NaN if it gives one.
std::pair<double, double> range_of(const TensorSpec& spec);

}  // namespace opcliff
