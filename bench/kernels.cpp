// The engine's two hot loops, each beside what it is measured against.

#include <benchmark/benchmark.h>

#include <array>
#include <cstring>

#include "oracle/scan.h"
#include "tensor/draw.h"
#include "tensor/spec.h"

namespace opcliff {
namespace {

const TensorSpec kSpec = {{Dtype::float32, {1 << 26}}};

void copy_one_side(benchmark::State& state) {
  const Tensor from = generate(kSpec, 1);
  const Tensor to = generate(kSpec, 2);
  while (state.KeepRunning()) {
    std::memcpy(to.data(), from.data(), from.bytes().size());
    benchmark::ClobberMemory();
  }
}

void compare(benchmark::State& state) {
  const Tensor got = generate(kSpec, 1);
  const Tensor expected = generate(kSpec, 1);
  while (state.KeepRunning()) benchmark::DoNotOptimize(all_close(got, expected, {5e-7, 0}));
}

void generate_normal(benchmark::State& state) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(generate(kSpec, 1).data());
}

/// The arithmetic alone, with no memory to fill.
void draw_normal_only(benchmark::State& state) {
  std::array<float, kDrawBlock> block{};
  while (state.KeepRunning()) {
    for (uint64_t i = 0; i < (1U << 26U) / kDrawBlock; ++i) draw_normal(1, i, 0, 1, block.data());
    benchmark::DoNotOptimize(block);
  }
}

BENCHMARK(draw_normal_only)->Unit(benchmark::kMillisecond);
BENCHMARK(copy_one_side)->Unit(benchmark::kMillisecond);
BENCHMARK(compare)->Unit(benchmark::kMillisecond);
BENCHMARK(generate_normal)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace opcliff
