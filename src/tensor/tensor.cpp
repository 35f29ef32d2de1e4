#include "tensor/tensor.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "support/error.h"
#include "support/interrupt.h"
#include "tensor/half.h"

namespace opcliff {
namespace {

/// Each of these stores one real element, and converts to and from a plain number.
template <class T>
struct Plain {
  T stored;
  T get() const { return stored; }
  void put(double value) {
    if constexpr (std::is_integral_v<T>) {
      stored = static_cast<T>(to_integer(value));
    } else {
      stored = static_cast<T>(value);
    }
  }
};
struct Bool {
  uint8_t stored;
  bool get() const { return stored != 0; }
  void put(double value) { stored = value != 0 ? 1 : 0; }
};
struct Float16 {
  uint16_t stored;
  float get() const { return float16_to_float(stored); }
  void put(double value) { stored = float_to_float16(static_cast<float>(value)); }
};
struct Bfloat16 {
  uint16_t stored;
  float get() const { return bfloat16_to_float(stored); }
  void put(double value) { stored = float_to_bfloat16(static_cast<float>(value)); }
};

/// Calls `visit` with a typed pointer to the tensor's real elements.
template <class Visit>
auto with_elements(const Tensor& tensor, Visit visit) {
  switch (real_dtype(tensor.dtype())) {
    case Dtype::boolean: return visit(tensor.as<Bool>());
    case Dtype::uint8: return visit(tensor.as<Plain<uint8_t>>());
    case Dtype::int8: return visit(tensor.as<Plain<int8_t>>());
    case Dtype::int16: return visit(tensor.as<Plain<int16_t>>());
    case Dtype::int32: return visit(tensor.as<Plain<int32_t>>());
    case Dtype::int64: return visit(tensor.as<Plain<int64_t>>());
    case Dtype::uint16: return visit(tensor.as<Plain<uint16_t>>());
    case Dtype::uint32: return visit(tensor.as<Plain<uint32_t>>());
    case Dtype::uint64: return visit(tensor.as<Plain<uint64_t>>());
    case Dtype::float16: return visit(tensor.as<Float16>());
    case Dtype::bfloat16: return visit(tensor.as<Bfloat16>());
    case Dtype::float32: return visit(tensor.as<Plain<float>>());
    default: return visit(tensor.as<Plain<double>>());
  }
}

/// A walk through a giant tensor takes up to minutes, and all such walks come by here.
void heed_interrupts(int64_t first, int64_t count = 1) {
  constexpr int64_t kStretch = 1 << 20;
  if (first % kStretch + count >= kStretch) throw_if_interrupted();
}

}  // namespace

std::string type_text(const TensorType& type) {
  return std::string(name(type.dtype)) + shape_text(type.shape);
}

int64_t byte_size(const TensorType& type) {
  int64_t size = 0;
  return __builtin_mul_overflow(numel(type.shape), item_size(type.dtype), &size) ? INT64_MAX : size;
}

Tensor::Tensor(Dtype dtype, Shape shape)
    : type_{dtype, std::move(shape)},
      memory_(Memory::allocate(static_cast<size_t>(byte_size(type_)))) {}

Tensor::Tensor(TensorType type, std::shared_ptr<Memory> memory, size_t offset)
    : type_(std::move(type)), memory_(std::move(memory)), offset_(offset) {
  if (std::ranges::any_of(type_.shape, [](int64_t size) { return size < 0; }) ||
      offset_ > memory_->size() || offset_ % static_cast<size_t>(item_size(type_.dtype)) != 0 ||
      static_cast<size_t>(byte_size(type_)) > memory_->size() - offset_) {
    throw Error("a tensor of " + type_text(type_) + " does not fit the memory that holds it");
  }
}

Scalar Tensor::at(int64_t position) const {
  heed_interrupts(position);
  return with_elements(*this, [&](const auto* elements) -> Scalar {
    if (is_complex(dtype())) {
      return std::complex<double>(static_cast<double>(elements[2 * position].get()),
                                  static_cast<double>(elements[2 * position + 1].get()));
    }
    const auto value = elements[position].get();
    if constexpr (std::is_same_v<decltype(value), const bool>) {
      return value;
    } else if constexpr (std::is_integral_v<decltype(value)>) {
      return static_cast<int64_t>(value);
    } else {
      return static_cast<double>(value);
    }
  });
}

void Tensor::set(int64_t position, const Scalar& value) const {
  heed_interrupts(position);
  with_elements(*this, [&](auto* elements) {
    if (is_complex(dtype())) {
      elements[2 * position].put(to_complex(value).real());
      elements[2 * position + 1].put(to_complex(value).imag());
    } else if (is_integer(dtype())) {
      elements[position].stored = static_cast<decltype(elements->stored)>(to_integer(value));
    } else {
      elements[position].put(to_double(value));
    }
  });
}

void Tensor::read(int64_t first, std::span<double> out) const {
  heed_interrupts(first, std::ssize(out));
  with_elements(*this, [&](const auto* elements) {
    elements += first;
    for (double& value : out) value = static_cast<double>((elements++)->get());
  });
}

void Tensor::write(int64_t first, std::span<const double> values) const {
  heed_interrupts(first, std::ssize(values));
  with_elements(*this, [&](auto* elements) {
    elements += first;
    for (const double value : values) (elements++)->put(value);
  });
}

Tensor Tensor::parts() const {
  if (!is_complex(dtype())) return *this;
  Shape wider = shape();
  wider.push_back(2);
  return {{real_dtype(dtype()), wider}, memory_, offset_};
}

Tensor Tensor::reshaped(Shape shape) const {
  return {{dtype(), std::move(shape)}, memory_, offset_};
}

Tensor Tensor::to(Dtype dtype) const {
  if (dtype == type_.dtype) return *this;
  Tensor result(dtype, shape());
  const int64_t count = numel();
  if (!is_float(dtype) || !is_float(type_.dtype)) {
    for (int64_t i = 0; i < count; ++i) result.set(i, at(i));
    return result;
  }
  std::array<double, 1024> block;
  for (int64_t first = 0; first < count; first += std::ssize(block)) {
    const std::span part(block.data(), std::min(block.size(), static_cast<size_t>(count - first)));
    read(first, part);
    result.write(first, part);
  }
  return result;
}

}  // namespace opcliff
