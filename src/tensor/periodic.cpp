#include "tensor/periodic.h"

#include <algorithm>

namespace opcliff {
namespace {

Shape patch_starts(const TensorSpec& spec) {
  const int64_t last = (numel(spec.type.shape) - 1) / kPatchElements * kPatchElements;
  Shape starts = {int64_t{1} << 31U, int64_t{1} << 32U};
  std::erase_if(starts, [&](int64_t start) { return start >= last; });
  starts.push_back(last);
  return starts;
}

/// The recipe for the block (0), or for one of `patches`, each of which reaches further.
Fill reaching(Fill fill, int64_t part, int64_t patches) {
  const int64_t short_by = patches - part;
  if (auto* normal = std::get_if<Normal>(&fill)) {
    normal->deviation *= 1 + 0.75 * static_cast<double>(part);
  } else if (auto* range = std::get_if<Uniform>(&fill)) {
    range->high -= (range->high / 64 - range->low / 64) * static_cast<double>(short_by);
  } else if (auto* whole = std::get_if<RandInt>(&fill)) {
    if (whole->high / 2 - whole->low / 2 > patches) whole->high -= short_by;
  }
  return fill;
}

}  // namespace

bool is_periodic(const TensorSpec& spec) {
  return numel(spec.type.shape) >= kGiantElements && !std::holds_alternative<Given>(spec.fill) &&
         !std::holds_alternative<Arange>(spec.fill) && !std::holds_alternative<Masked>(spec.fill);
}

std::vector<TensorSpec> periodic_parts(const TensorSpec& spec) {
  const int64_t patches = std::ssize(patch_starts(spec));
  std::vector<TensorSpec> parts;
  for (int64_t part = 0; part <= patches; ++part) {
    parts.push_back({{spec.type.dtype, {part == 0 ? kPeriodElements : kPatchElements}},
                     reaching(spec.fill, part, patches),
                     spec.sprinkle});
  }
  return parts;
}

Tensor generate_periodic(const TensorSpec& spec, uint64_t key) {
  const auto bytes = [&](int64_t elements) {
    return static_cast<size_t>(elements * item_size(spec.type.dtype));
  };
  Tiling tiling{bytes(numel(spec.type.shape)), bytes(kPeriodElements), bytes(kPatchElements)};
  for (const int64_t start : patch_starts(spec)) tiling.patch_starts.push_back(bytes(start));
  auto source = Memory::shared(tiling.period + tiling.patch_starts.size() * tiling.patch);
  char* next = reinterpret_cast<char*>(source->data());
  for (const TensorSpec& part : periodic_parts(spec)) {
    next = std::ranges::copy(generate(part, key++).bytes(), next).out;
  }
  return {spec.type, Memory::tiled(std::move(source), std::move(tiling)), 0};
}

}  // namespace opcliff
