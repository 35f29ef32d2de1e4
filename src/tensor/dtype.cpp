#include "tensor/dtype.h"

#include <array>
#include <cmath>

#include "tensor/half.h"

namespace opcliff {
namespace {

struct Row {
  std::string_view name;
  int64_t size;
  int significand;
  int64_t lowest;
  int64_t highest;
};

constexpr std::array<Row, 16> kRows = {{
    {"bool", 1, 0, 0, 1},
    {"uint8", 1, 0, 0, UINT8_MAX},
    {"int8", 1, 0, INT8_MIN, INT8_MAX},
    {"int16", 2, 0, INT16_MIN, INT16_MAX},
    {"int32", 4, 0, INT32_MIN, INT32_MAX},
    {"int64", 8, 0, INT64_MIN, INT64_MAX},
    {"uint16", 2, 0, 0, UINT16_MAX},
    {"uint32", 4, 0, 0, UINT32_MAX},
    {"uint64", 8, 0, 0, INT64_MAX},
    {"float16", 2, 11, 0, 0},
    {"bfloat16", 2, 8, 0, 0},
    {"float32", 4, 24, 0, 0},
    {"float64", 8, 53, 0, 0},
    {"complex32", 4, 11, 0, 0},
    {"complex64", 8, 24, 0, 0},
    {"complex128", 16, 53, 0, 0},
}};

const Row& row(Dtype dtype) { return kRows[static_cast<size_t>(dtype)]; }

}  // namespace

std::string_view name(Dtype dtype) { return row(dtype).name; }

std::optional<Dtype> parse_dtype(std::string_view text) {
  for (size_t i = 0; i < kRows.size(); ++i) {
    if (kRows[i].name == text) return static_cast<Dtype>(i);
  }
  return std::nullopt;
}

std::vector<std::string> dtype_names() {
  std::vector<std::string> names;
  for (const Row& each : kRows) names.emplace_back(each.name);
  return names;
}

int64_t item_size(Dtype dtype) { return row(dtype).size; }
bool is_integer(Dtype dtype) { return dtype >= Dtype::uint8 && dtype <= Dtype::uint64; }
bool is_float(Dtype dtype) { return dtype >= Dtype::float16 && dtype <= Dtype::float64; }
bool is_complex(Dtype dtype) { return dtype >= Dtype::complex32; }
bool is_inexact(Dtype dtype) { return dtype >= Dtype::float16; }

Dtype real_dtype(Dtype dtype) {
  switch (dtype) {
    case Dtype::complex32: return Dtype::float16;
    case Dtype::complex64: return Dtype::float32;
    case Dtype::complex128: return Dtype::float64;
    default: return dtype;
  }
}

int significand_bits(Dtype dtype) { return row(dtype).significand; }
double epsilon(Dtype dtype) { return std::ldexp(1.0, 1 - significand_bits(dtype)); }
Dtype coarser(Dtype a, Dtype b) { return significand_bits(b) < significand_bits(a) ? b : a; }
int64_t lowest_integer(Dtype dtype) { return row(dtype).lowest; }
int64_t highest_integer(Dtype dtype) { return row(dtype).highest; }

double round_to(Dtype dtype, double value) {
  switch (real_dtype(dtype)) {
    case Dtype::float16: return float16_to_float(float_to_float16(static_cast<float>(value)));
    case Dtype::bfloat16: return bfloat16_to_float(float_to_bfloat16(static_cast<float>(value)));
    case Dtype::float32: return static_cast<float>(value);
    default: return value;
  }
}

}  // namespace opcliff
