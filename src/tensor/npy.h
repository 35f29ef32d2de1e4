#pragma once

#include "support/files.h"
#include "tensor/tensor.h"

namespace opcliff {

/// The dtype that stands for `dtype` in a file. NumPy lacks bfloat16 and complex32, which widen
/// exactly to float32 and complex64.
Dtype npy_dtype(Dtype dtype);

/// Reads a NumPy file of format 1 to 3, in either byte order and either axis order. Throws Error.
Tensor read_npy(const fs::path& path);

/// Writes the tensor as `npy_dtype`. Throws Error.
void write_npy(const fs::path& path, const Tensor& tensor);

}  // namespace opcliff
