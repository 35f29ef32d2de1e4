#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "tensor/dtype.h"

namespace opcliff {

/// Whether it is float16 or bfloat16, or a complex number of such parts.
inline bool is_16_bit(Dtype dtype) { return is_inexact(dtype) && significand_bits(dtype) <= 11; }

/// |got - expected| may be up to atol + rtol * |expected|.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
};

/// What a backend is held to.
struct Rules {
  /// The dtype in which it computes a case's float32 tensors.
  Dtype precision = Dtype::float32;
  /// Dtypes that it documents as coming back in others.
  std::map<Dtype, std::vector<Dtype>> substitutes;
  /// It documents that a rank-0 result comes back with shape [1].
  bool scalars_as_vectors = false;
  /// The user's own tolerance for floats, in place of measured noise.
  std::optional<Tolerance> tolerance;
  /// There is memory for float64 runs of the case.
  bool can_measure = true;
  /// It may round a finer dtype to this one on the way, though it takes and gives the finer.
  Dtype finest = Dtype::float64;
  /// It must add up 16-bit values as well as the reference does, so an accumulator of 16 bits is no
  /// excuse.
  bool wide_sums = false;

  /// Lets each of the two stand for the other.
  void allow_either(Dtype a, Dtype b) {
    if (a == b) return;
    substitutes[a].push_back(b);
    substitutes[b].push_back(a);
    // A transform of float16 gives complex32, where that of float32 gives complex64.
    if (std::min(a, b) == Dtype::float16 && std::max(a, b) == Dtype::float32) {
      substitutes[Dtype::complex32].push_back(Dtype::complex64);
      substitutes[Dtype::complex64].push_back(Dtype::complex32);
    }
  }

  /// The real dtype in which the backend rounds values of an inexact `dtype`.
  Dtype working(Dtype dtype) const {
    dtype = real_dtype(dtype);
    if (dtype == Dtype::float64 && substitutes.contains(dtype)) dtype = Dtype::float32;
    return coarser(dtype == Dtype::float32 ? precision : dtype, finest);
  }
};

}  // namespace opcliff
