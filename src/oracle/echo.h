#pragma once

#include "tensor/tensor.h"

namespace opcliff {

enum class Echo : uint8_t { present, absent, unclear };

/// Whether the error of a float32 program, where it stands clear of rounding, is also in the
/// result of the same program in 16 bits, where rounding may be larger than it.
Echo find_echo(const Tensor& narrow_got, const Tensor& narrow_eager, const Tensor& wide_got,
               const Tensor& wide_eager);

}  // namespace opcliff
