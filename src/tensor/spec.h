#pragma once

#include <algorithm>
#include <variant>
#include <vector>

#include "tensor/tensor.h"

namespace opcliff {

/// For complex dtypes, `deviation` is that of the whole number, as in torch.randn.
struct Normal {
  double mean = 0;
  double deviation = 1;
};
/// From `low` up to, and not including, `high`.
struct Uniform {
  double low = 0;
  double high = 10;
};
/// Whole numbers from `low` up to, and not including, `high`. A float dtype may hold them.
struct RandInt {
  int64_t low = 0;
  int64_t high = 10;
};
struct Bernoulli {
  double p = 0.5;
};
/// 0, 1, 2, and so on, in row-major order.
struct Arange {};
struct Full {
  Scalar value;
};
/// Every element: literals, a file's content or a recorded result. Has the spec's type.
struct Given {
  Tensor values;
};
/// Scores whose past is masked: each row is minus infinity, but for a few normal values at its end.
struct Masked {
  /// How many of a row of this length are.
  static int64_t hidden(int64_t length) { return std::max(length / 2, length - 16); }
};

/// A new one goes last, as its place is part of a case's hash.
using Fill = std::variant<Normal, Uniform, RandInt, Bernoulli, Arange, Full, Given, Masked>;

/// Changes strides in the worker. `channels_last` is for ranks 4 and 5.
enum class Layout : uint8_t { contiguous, channels_last, strided };

/// Where the elements of a tensor of `shape` lie in its storage, in elements. An axis whose step is
/// 0 repeats its first values.
struct Strides {
  Shape shape;
  Shape steps;
  int64_t offset = 0;
};

/// The recipe for an input tensor.
struct TensorSpec {
  TensorType type;
  Fill fill = Normal{};
  /// Values that replace about one element in eight. Each appears, if there is room for all.
  std::vector<Scalar> sprinkle;
  Layout layout = Layout::contiguous;
  /// A weight of the model rather than an input of the graph.
  bool constant = false;
  /// For `Layout::strided`. Read them through `strides_of`, as the shape may have changed since.
  Strides strides;
};

/// Normal for floats and complex numbers, 0 to 9 for integers, a fair coin for bool.
Fill default_fill(Dtype dtype);

/// Makes the tensor. An element depends on the recipe, `key` and its position alone, so it is the
/// same on every platform and SIMD target.
Tensor generate(const TensorSpec& spec, uint64_t key);

}  // namespace opcliff
