#pragma once

#include <functional>

#include "oracle/evaluation.h"
#include "support/random.h"

// A stand-in for eager PyTorch, for tests only. It knows one vector of right values, and how far
// rounding moves them.
namespace opcliff {

using Reals = std::vector<double>;

inline Tensor tensor_of(const Reals& values, Dtype dtype) {
  const Tensor tensor(dtype, {std::ssize(values)});
  tensor.write(0, values);
  return tensor;
}

inline Reals reals_of(const Tensor& tensor) {
  Reals values(static_cast<size_t>(tensor.numel()));
  tensor.read(0, values);
  return values;
}

/// From -1 to 1.
inline double signed_unit(Random& random) {
  return static_cast<double>(random.between(-1'000'000, 1'000'000)) / 1e6;
}

class StandInReference : public Reference {
 public:
  StandInReference(Reals right, Dtype dtype) : right_(std::move(right)), dtype_(dtype) {}

  /// How many ULP a perturbation of one moves each value: for a careful kernel, and for a narrow
  /// one.
  double gain = 1, narrow_gain = 1;
  /// Answers for other programs than the case's own, and for random ones.
  std::function<std::optional<std::vector<Tensor>>(const Case&)> variants;
  int precise_runs = 0;
  /// It runs out of time after so many.
  int most_precise_runs = 1000;

  std::optional<std::vector<Tensor>> precise(const Case& variant, const Perturbation& perturbation,
                                             const std::vector<std::string>& /*observe*/) override {
    ++precise_runs;
    if (has_overrun()) return std::nullopt;
    Random random(perturbation.seed);
    const double size = perturbation.ulps * epsilon(dtype_) * (perturbation.mirrored ? -1 : 1) *
                        (perturbation.reach == Perturbation::Reach::narrow ? narrow_gain : gain);
    Reals moved = right_;
    for (double& value : moved) {
      const bool up =
          perturbation.together || perturbation.direction > 0 || random.between(0, 1) == 1;
      value *= 1 + (up ? size : -size);
    }
    return std::vector(variant.outputs.size(), tensor_of(moved, Dtype::float64));
  }

  std::optional<std::vector<Tensor>> eager(const Case& variant) override {
    return variants ? variants(variant) : std::nullopt;
  }

  std::optional<Evaluation> shapes() override { return std::nullopt; }
  bool has_overrun() const override { return precise_runs > most_precise_runs; }

 private:
  Reals right_;
  Dtype dtype_;
};

/// A case that applies each operator to the result of the one before, and its trace.
inline std::pair<Case, Evaluation> chain_of(const std::vector<std::string>& ops,
                                            const Tensor& result) {
  Case c{"chain", {{"x", {.type = result.type()}}}};
  Evaluation eager{{result}};
  for (const std::string& op : ops) {
    const Ref operand{c.steps.empty() ? "x" : c.steps.back().name};
    c.steps.push_back({"s" + std::to_string(c.steps.size()), "aten::" + op, {operand}});
    eager.steps[c.steps.back().name] = {{{"aten::" + op, {result.type()}, {result.type()}}},
                                        {result.type()}};
  }
  c.outputs = eager.sources = {{c.steps.back().name}};
  return {c, eager};
}

}  // namespace opcliff
