#include "run/quantising.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "graph/calls.h"
#include "graph/libraries.h"
#include "graph/regions.h"

namespace opcliff {
namespace {

constexpr int64_t kMostHuntedBytes = 1 << 22;

Tensor times(const Tensor& from, double factor) {
  std::vector<double> values(static_cast<size_t>(from.numel()));
  from.read(0, values);
  for (double& value : values) value *= factor;
  const Tensor made(from.dtype(), from.shape());
  made.write(0, values);
  return made;
}

/// The first sample, with its float arguments scaled.
Inputs calibration_of(const Case& c, const Settings& settings) {
  Inputs inputs = make_inputs(c, settings.seed, 0);
  for (size_t i = 0; i < inputs.size() && settings.calibration != 1; ++i) {
    const bool is_weight = i < c.inputs.size() && c.inputs[i].spec.constant;
    if (is_float(inputs[i].dtype()) && !is_weight)
      inputs[i] = times(inputs[i], settings.calibration);
  }
  return inputs;
}

const char* limit_on(const Task& task) {
  const Case& c = *task.c;
  if (task.baseline != nullptr) return "opcliff compares an int8 backend only with eager PyTorch";
  if (is_giant(c)) return "opcliff quantises no giant case";
  if (task.only_quantised && input_bytes(c) > kMostHuntedBytes)
    return "opcliff takes minutes to judge an int8 case of this size, so a hunt leaves it out";
  if (uses_autocast(c)) return "opcliff quantises no program that uses autocast";
  if (std::ranges::any_of(c.inputs, &Input::number))
    return "opcliff quantises no program whose numbers change between calls; pass tensors";
  return nullptr;
}

}  // namespace

bool is_to_be_quantised(const Task& task) {
  return task.backend->quantises() && !task.artifact && !is_quantised(*task.c);
}

std::optional<Outcome> limit_on_quantising(const Task& task) {
  const char* limit = limit_on(task);
  if (limit == nullptr) return std::nullopt;
  return Outcome{Verdict::skipped, Stage::exporting, limit};
}

std::optional<Outcome> change_of_types(const Evaluation& floats, const Evaluation& quantised) {
  const auto changed = [](const std::string& what) {
    return Outcome{Verdict::error, Stage::convert, "the backend's quantiser changes " + what};
  };
  if (floats.outputs.size() != quantised.outputs.size())
    return changed("how many tensors the program gives or writes to");
  for (size_t i = 0; i < floats.outputs.size(); ++i) {
    const TensorType& was = floats.outputs[i].type();
    const TensorType& is = quantised.outputs[i].type();
    // A size may depend on values, which quantising changes. The order of writes follows names.
    if (floats.place_of(i).role == Place::Role::result &&
        (was.dtype != is.dtype || was.shape.size() != is.shape.size()))
      return changed(fmt::format("output {} from {} to {}", i, type_text(was), type_text(is)));
  }
  return std::nullopt;
}

std::optional<Outcome> quantise(const Executor& executor, Task& task) {
  const Backend& backend = *task.backend;
  if (!is_to_be_quantised(task)) return std::nullopt;
  if (auto limit = limit_on_quantising(task)) return limit;
  const Case given = as_given(*task.c);
  Quantised made;
  // With no argument, there is nothing to calibrate on.
  if (std::ranges::any_of(given.inputs, [](const Input& each) { return !each.spec.constant; })) {
    const Inputs calibration = calibration_of(given, executor.settings());
    made = executor.quantise(
        {given, {&calibration, 1}, backend, Dtype::float32, executor.budget(task.seconds)});
  }
  if (made.failure) return made.failure;
  if (!is_quantised(made.c)) {
    if (!task.only_quantised) return std::nullopt;
    return Outcome{Verdict::unsupported, Stage::convert, kLeftInFloats};
  }
  task.unquantised = std::exchange(task.c, std::make_shared<const Case>(std::move(made.c)));
  // A failure on other values would be explained with scales of their own, and so be lost.
  task.revalued = nullptr;
  return std::nullopt;
}

}  // namespace opcliff
