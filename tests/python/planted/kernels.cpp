// Planted faults, for tests only: native kernels with the mechanisms of two public faults.

#include <cstdint>

namespace {

struct Binding {
  const float* data;
};

Binding* volatile bindings = nullptr;

/// Not exported, so only the library's own symbol table can name it.
__attribute__((noinline)) void bind_model_inputs(const float* input) { bindings->data = input; }

/// Adds up, for one channel and one row of output, the columns that overlap each position.
template <class Index>
void fold(const float* columns, int64_t first, int64_t kernel, int64_t blocks, uint64_t mask,
          float* out) {
  for (int64_t k = 0; k < kernel; ++k) {
    for (int64_t block = 0; block < blocks; ++block) {
      out[k + block] += columns[static_cast<Index>(first + k * blocks + block) & mask];
    }
  }
}

}  // namespace

extern "C" {

int planted_execute(const float* input) {
  bind_model_inputs(input);
  return bindings != nullptr ? 1 : 0;
}

/// col2im with a kernel one row high and no stride, padding or dilation. `out` starts as zeros.
/// The input's index has only `bits` bits.
void planted_col2im(const float* columns, int64_t planes, int64_t kernel, int64_t blocks, int bits,
                    float* out) {
  const uint64_t mask = bits == 24 ? 0xffffff : UINT64_MAX;
  auto* run = fold<uint64_t>;
  if (bits == 16) run = fold<uint16_t>;
  if (bits == 32) run = fold<uint32_t>;
  for (int64_t plane = 0; plane < planes; ++plane) {
    run(columns, plane * kernel * blocks, kernel, blocks, mask,
        out + plane * (kernel + blocks - 1));
  }
}
}
