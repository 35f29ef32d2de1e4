#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "support/memory.h"
#include "tensor/dtype.h"
#include "tensor/scalar.h"
#include "tensor/shape.h"

namespace opcliff {

/// What a tensor is, without its values.
struct TensorType {
  Dtype dtype = Dtype::float32;
  Shape shape;
  bool operator==(const TensorType&) const = default;
};

/// "float32[2,3]".
std::string type_text(const TensorType& type);
/// The size of its elements together, or INT64_MAX if that overflows.
int64_t byte_size(const TensorType& type);

/// Row-major elements. Copies share them, so write only to a tensor that you have just made.
class Tensor {
 public:
  /// Zeros.
  Tensor(Dtype dtype, Shape shape);
  /// A window on `memory`. Throws Error if it does not fit.
  Tensor(TensorType type, std::shared_ptr<Memory> memory, size_t offset);

  const TensorType& type() const { return type_; }
  Dtype dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int64_t numel() const { return opcliff::numel(type_.shape); }

  const std::shared_ptr<Memory>& memory() const { return memory_; }
  size_t offset() const { return offset_; }
  std::byte* data() const { return memory_->data() + offset_; }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }
  std::string_view bytes() const { return {as<char>(), static_cast<size_t>(byte_size(type_))}; }

  Scalar at(int64_t position) const;
  void set(int64_t position, const Scalar& value) const;

  /// Converts elements from `first` on, to or from double. Not for complex: see `parts`.
  void read(int64_t first, std::span<double> out) const;
  void write(int64_t first, std::span<const double> values) const;

  /// A complex tensor as floats with a trailing axis of 2; any other tensor itself.
  Tensor parts() const;
  /// The same elements under a shape with as many.
  Tensor reshaped(Shape shape) const;
  /// The elements converted, rounding to nearest; the tensor itself if it has that dtype.
  Tensor to(Dtype dtype) const;

 private:
  TensorType type_;
  std::shared_ptr<Memory> memory_;
  size_t offset_ = 0;
};

}  // namespace opcliff
