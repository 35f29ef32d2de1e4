// Other values for a case's inputs, which cost no further conversion.
#include <algorithm>
#include <limits>

#include "catalog/catalog.h"

namespace opcliff {
namespace {

bool has_edge(const Subject& subject, std::string_view name) {
  return std::ranges::any_of(subject.edges,
                             [&](size_t edge) { return edges()[edge].name == name; });
}

/// Floats that are drawn from no particular domain.
bool is_free(const Input& input) {
  return !input.spec.constant && is_float(input.spec.type.dtype) && input.spec.sprinkle.empty() &&
         std::holds_alternative<Normal>(input.spec.fill);
}

}  // namespace

std::vector<Case> revalued(const Subject& subject, const Case& c) {
  constexpr double kHuge = std::numeric_limits<double>::infinity();
  std::vector<Case> others;
  if (c.inputs.empty() || c.inputs[0].spec.constant || numel(c.inputs[0].spec.type.shape) == 0 ||
      !has_edge(subject, "values/negative")) {
    return others;
  }
  const auto add = [&](const char* suffix) -> TensorSpec& {
    others.push_back(c);
    others.back().id += suffix;
    return others.back().inputs[0].spec;
  };
  const TensorSpec& first = c.inputs[0].spec;
  if (is_free(c.inputs[0])) {
    add("+negative").fill = Uniform{-4, -0.25};
    TensorSpec& tied = add("+ties");
    tied.fill = RandInt{-2, 3};
    tied.sprinkle = {0.5, -0.5, 1.5, 2.5, -0.0};
    if (has_edge(subject, "values/huge")) add("+infinity").sprinkle = {kHuge, -kHuge};
    add("+nan").sprinkle = {std::numeric_limits<double>::quiet_NaN()};
  } else if (is_integer(first.type.dtype) && first.sprinkle.empty() &&
             has_edge(subject, "values/spread")) {
    add("+positive").fill = RandInt{20, 100};
    if (lowest_integer(first.type.dtype) < 0) add("+negative").fill = RandInt{-100, -20};
  }
  return others;
}

}  // namespace opcliff
