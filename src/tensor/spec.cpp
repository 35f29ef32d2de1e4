#include "tensor/spec.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numbers>

#include "support/overloaded.h"
#include "support/random.h"
#include "tensor/draw.h"
#include "tensor/periodic.h"

namespace opcliff {
namespace {

constexpr auto kFillBlock = static_cast<int64_t>(kDrawBlock);

/// Calls `fill(block, first, count)` for each block of `total` positions.
template <class FillBlock>
void for_fill_blocks(int64_t total, FillBlock fill) {
  for (int64_t first = 0; first < total; first += kFillBlock) {
    fill(static_cast<uint64_t>(first / kFillBlock), first,
         static_cast<size_t>(std::min(kFillBlock, total - first)));
  }
}

/// Fills a float32 tensor from `draw(block, out)`, through a buffer that stays in the cache.
template <class Draw>
void fill_float32(const Tensor& tensor, Draw draw) {
  constexpr int64_t kBuffered = 1 << 16;
  std::vector<float> buffer(static_cast<size_t>(std::min(kBuffered, tensor.numel() + kFillBlock)));
  for_fill_blocks(tensor.numel(), [&](uint64_t block, int64_t first, size_t count) {
    const int64_t held = first % kBuffered;
    draw(block, buffer.data() + held);
    if (held + kFillBlock < kBuffered && first + kFillBlock < tensor.numel()) return;
    tensor.memory()->write(
        tensor.offset() + static_cast<size_t>(first - held) * sizeof(float),
        std::as_bytes(std::span(buffer).first(static_cast<size_t>(held) + count)));
  });
}

/// Fills any real tensor with `make(position, 64 random bits)`.
template <class Make>
void fill_from_bits(const Tensor& tensor, uint64_t key, Make make) {
  std::array<uint32_t, kDrawBlock> high;
  std::array<uint32_t, kDrawBlock> low;
  std::array<double, kDrawBlock> values;
  for_fill_blocks(tensor.numel(), [&](uint64_t block, int64_t first, size_t count) {
    draw_bits(key, block, high.data());
    draw_bits(~key, block, low.data());
    for (size_t i = 0; i < count; ++i) {
      const int64_t position = first + static_cast<int64_t>(i);
      const auto value = make(position, uint64_t{high[i]} << 32U | low[i]);
      // A double cannot carry every 64-bit integer.
      if (std::is_integral_v<decltype(value)> && item_size(tensor.dtype()) == 8) {
        tensor.set(position, value);
      }
      values[i] = static_cast<double>(value);
    }
    if (!std::is_integral_v<decltype(make(0, 0))> || item_size(tensor.dtype()) != 8) {
      tensor.write(first, {values.data(), count});
    }
  });
}

double unit(uint64_t bits) { return static_cast<double>(bits >> 11U) * 0x1p-53; }

void fill_normal(const Tensor& tensor, const Normal& normal, uint64_t key) {
  if (tensor.dtype() == Dtype::float32) {
    return fill_float32(tensor, [&](uint64_t block, float* out) {
      draw_normal(key, block, static_cast<float>(normal.mean), static_cast<float>(normal.deviation),
                  out);
    });
  }
  const Tensor real = tensor.parts();
  const bool complex = is_complex(tensor.dtype());
  const double deviation = complex ? normal.deviation / std::numbers::sqrt2 : normal.deviation;
  std::array<float, kDrawBlock> drawn;
  fill_from_bits(real, ~key + 1, [&](int64_t position, uint64_t bits) {
    if (position % kFillBlock == 0) {
      draw_normal(key, static_cast<uint64_t>(position / kFillBlock), 0, 1, drawn.data());
    }
    // The low bits of a float64 are filled too, or a backend that computes in float32 would pass.
    const double value =
        drawn[static_cast<size_t>(position % kFillBlock)] * (1 + (unit(bits) - 0.5) * 0x1p-24);
    return (complex && position % 2 == 1 ? 0 : normal.mean) + deviation * value;
  });
}

void fill_uniform(const Tensor& tensor, const Uniform& range, uint64_t key) {
  const Tensor real = tensor.parts();
  const Dtype dtype = real.dtype();
  // Rounding to the dtype must not reach `high`.
  double top = round_to(dtype, range.high);
  double step = std::max(std::fabs(range.high) * epsilon(dtype) / 4, 1e-300);
  while (top >= range.high && std::isfinite(step)) {
    top = round_to(dtype, range.high - step);
    step *= 2;
  }
  top = std::max(top, round_to(dtype, range.low));
  const double span = range.high - range.low;
  if (dtype == Dtype::float32 && std::isfinite(static_cast<float>(span))) {
    return fill_float32(real, [&](uint64_t block, float* out) {
      draw_uniform(key, block, static_cast<float>(range.low), static_cast<float>(span),
                   static_cast<float>(top), out);
    });
  }
  fill_from_bits(real, key, [&](int64_t, uint64_t bits) {
    return std::min(top, range.low * (1 - unit(bits)) + range.high * unit(bits));
  });
}

void fill_full(const Tensor& tensor, const Scalar& value) {
  const size_t size = tensor.bytes().size();
  if (size == 0) return;
  tensor.set(0, value);
  for (auto done = static_cast<size_t>(item_size(tensor.dtype())); done < size; done *= 2) {
    std::memcpy(tensor.data() + done, tensor.data(), std::min(done, size - done));
  }
}

void fill_masked(const Tensor& tensor, uint64_t key) {
  fill_normal(tensor, Normal{}, key);
  const int64_t length = tensor.shape().empty() ? 1 : tensor.shape().back();
  const std::vector<double> mask(static_cast<size_t>(Masked::hidden(length)), -HUGE_VAL);
  for (int64_t first = 0; first < tensor.numel(); first += length) tensor.write(first, mask);
}

/// Puts one value in each stretch of the tensor, taking the values in turn.
void sprinkle(const Tensor& tensor, const std::vector<Scalar>& values, uint64_t key) {
  const int64_t count = tensor.numel();
  const int64_t stretch = std::clamp<int64_t>(count / std::ssize(values), 1, 8);
  Random random(key);
  size_t turn = 0;
  for (int64_t first = 0; first + stretch <= count; first += stretch) {
    tensor.set(first + random.between(0, stretch - 1), values[turn++ % values.size()]);
  }
}

}  // namespace

Fill default_fill(Dtype dtype) {
  if (is_inexact(dtype)) return Normal{};
  return dtype == Dtype::boolean ? Fill(Bernoulli{}) : Fill(RandInt{});
}

Tensor generate(const TensorSpec& spec, uint64_t key) {
  const auto* given = std::get_if<Given>(&spec.fill);
  if (given != nullptr && spec.sprinkle.empty()) return given->values;
  if (is_periodic(spec)) return generate_periodic(spec, key);

  Tensor tensor(spec.type.dtype, spec.type.shape);
  std::visit(
      Overloaded{
          [&](const Normal& normal) { fill_normal(tensor, normal, key); },
          [&](const Uniform& range) { fill_uniform(tensor, range, key); },
          [&](const RandInt& range) {
            const auto low = static_cast<uint64_t>(range.low);
            const uint64_t span = std::max<uint64_t>(static_cast<uint64_t>(range.high) - low, 1);
            fill_from_bits(tensor.parts(), key, [&](int64_t, uint64_t bits) {
              return static_cast<int64_t>(low + bits % span);
            });
          },
          [&](const Bernoulli& coin) {
            fill_from_bits(tensor.parts(), key,
                           [&](int64_t, uint64_t bits) { return unit(bits) < coin.p ? 1.0 : 0.0; });
          },
          [&](const Arange&) {
            for (int64_t i = 0, count = tensor.numel(); i < count; ++i) tensor.set(i, i);
          },
          [&](const Masked&) { fill_masked(tensor, key); },
          [&](const Full& full) { fill_full(tensor, full.value); },
          [&](const Given& all) { std::ranges::copy(all.values.bytes(), tensor.as<char>()); }},
      spec.fill);
  if (!spec.sprinkle.empty()) sprinkle(tensor, spec.sprinkle, key);
  return tensor;
}

}  // namespace opcliff
