#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opcliff {

enum class Dtype : uint8_t {
  boolean,
  uint8,
  int8,
  int16,
  int32,
  int64,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex32,
  complex64,
  complex128,
};

/// PyTorch's name, without "torch.".
std::string_view name(Dtype dtype);
std::optional<Dtype> parse_dtype(std::string_view text);
std::vector<std::string> dtype_names();

int64_t item_size(Dtype dtype);
bool is_integer(Dtype dtype);
bool is_float(Dtype dtype);
bool is_complex(Dtype dtype);
/// Float or complex: a dtype that rounds.
bool is_inexact(Dtype dtype);

/// The dtype of a complex number's parts; any other dtype itself.
Dtype real_dtype(Dtype dtype);

/// Bits in the significand of a float or complex dtype, the hidden one included.
int significand_bits(Dtype dtype);
/// The gap between 1 and the next value.
double epsilon(Dtype dtype);
/// Of two inexact dtypes, the one with fewer significant bits.
Dtype coarser(Dtype a, Dtype b);

/// The limits of an integer or bool dtype. uint64 stops at the largest int64.
int64_t lowest_integer(Dtype dtype);
int64_t highest_integer(Dtype dtype);

/// `value` rounded to nearest in a float dtype, overflowing to infinity.
double round_to(Dtype dtype, double value);

}  // namespace opcliff
