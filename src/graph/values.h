#pragma once

#include "graph/case.h"

// Looking at, and changing, the values of a case's inputs.
namespace opcliff {

/// Which special kinds of value an input may hold: "nan", "infinite", "denormal", "huge",
/// "limit" (an integer dtype's least or greatest), "zero" and "negative".
std::vector<std::string> value_classes(const Input& input);

/// Whether a value is of one of those kinds; or, for "negative_zero", is that.
bool is_in_class(const Scalar& value, Dtype dtype, std::string_view value_class);

/// Those of them that ordinary data lacks: all but "zero" and "negative".
std::vector<std::string> extreme_classes(const Input& input);

/// The input with values of that class replaced by ordinary ones.
Input without_class(Input input, const std::string& value_class);

/// Recipes that could stand in for the input's values at any size; the plainest first.
std::vector<Input> generalisations(const Input& input);

/// The input in another dtype. Nothing if its special values have no counterpart there.
std::optional<Input> retyped(Input input, Dtype dtype);

/// The same for an input in each call of a case. False if that cannot be done.
bool retype(Case& c, const std::string& input, Dtype dtype);

/// The input under a new shape with any number of elements.
void set_shape(Input& input, const Shape& shape, bool from_end = false);

/// Wraps the values of int32 and int64 inputs into [0, size). False if there are none.
bool limit_indices(Case& c, int64_t size);

}  // namespace opcliff
