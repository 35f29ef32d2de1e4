#include "run/footprint.h"

#include <algorithm>

#include "ops/operator.h"
#include "tensor/periodic.h"

namespace opcliff {
namespace {

/// For each element: the float64 result of a step, perturbed; and all that the oracle keeps of an
/// output.
constexpr double kPreciseBytes = 16;
constexpr double kJudgedBytes = 24;
/// In float64 for the reference, and as a converter and its runtime hold it.
constexpr double kCopiesOfAWeight = 4.5;

double bytes_of(const TensorType& type) { return static_cast<double>(byte_size(type)); }

}  // namespace

bool may_be_large(const Case& c) {
  // Small operands make a giant result by broadcasting, or by a list of sizes.
  Shape counts = {1, 1};
  for (const Input& input : c.inputs) counts.push_back(numel(input.spec.type.shape));
  std::ranges::sort(counts, std::greater());
  bool large = input_bytes(c) >= 1 << 25 ||
               (counts[0] != counts[1] && numel({counts[0], counts[1]}) >= 8 * kGiantElements);
  for (const Step& step : c.steps) {
    walk(step, [&](const Arg& arg) {
      Shape sizes = {1};
      for (const Arg& item : arg.is<Args>() ? *arg.get<Args>() : Args()) {
        if (const auto* size = item.get<int64_t>()) sizes.push_back(std::max<int64_t>(*size, 1));
      }
      large = large || numel(sizes) >= kGiantElements;
    });
  }
  return large;
}

Footprint estimate_footprint(const Task& task, const Evaluation* shapes, int samples,
                             bool by_parts) {
  const Case& c = *task.c;
  const Backend& backend = *task.backend;
  double inputs = 0;
  double held = 0;
  double weights = 0;
  for (const Input& input : c.inputs) {
    const double bytes = bytes_of(input.spec.type);
    inputs += bytes;
    if (input.spec.constant) {
      weights += bytes;
      continue;
    }
    const bool mapped = is_periodic(input.spec) && input.spec.layout == Layout::contiguous &&
                        std::ranges::none_of(c.steps, writes_in_place);
    if (!mapped) held += 2.5 * bytes;
    if (mapped && !backend.maps_inputs) held += 2 * bytes;
  }
  // With no shapes to go by, a call's results are taken to be as large as its arguments.
  double results = shapes == nullptr ? inputs - weights : 0;
  double judging = 3 * results;
  for (const Step& step : shapes != nullptr ? c.steps : std::vector<Step>()) {
    const bool output = std::ranges::count(c.outputs, step.name, &Ref::name) > 0;
    if (!output && ops::row_of(step.op).has(ops::kView)) continue;
    for (const TensorType& type : shapes->steps.at(step.name).results) {
      results += bytes_of(type);
      judging +=
          static_cast<double>(numel(type.shape)) * (kPreciseBytes + (output ? kJudgedBytes : 0));
    }
  }
  if (by_parts) judging = 0;
  // Without the float64 runs, the reference's results and the backend's are still held, twice.
  const double noise = samples * std::max(judging - 4 * results, 0.0);
  // Every sample and call has the same weights.
  const double host = samples * (held + judging) + kCopiesOfAWeight * weights;
  // A backward pass is sent as much as the results, and gives as much as the inputs.
  if (c.backward) results = 2 * results + (inputs - weights) / 1.5;
  // A backend has temporaries, and often copies its outputs once.
  const double on_device = 1.05 * inputs + 1.5 * results;
  if (backend.device == "cuda") return {host, on_device, noise};
  // Metal's memory is the system's, so it counts against both limits.
  return {host + 2.5 * results + (backend.accelerator ? inputs : 0),
          backend.device == "mps" ? on_device : 0, noise};
}

}  // namespace opcliff
