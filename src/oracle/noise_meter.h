#pragma once

#include <tuple>

#include "oracle/noise.h"

namespace opcliff {

/// Runs a case in float64, disturbed in one way after another, for as long as that helps an output.
class NoiseMeter {
 public:
  NoiseMeter(const Case& c, const Evaluation& eager, const Rules& rules, Reference& reference)
      : case_(c), eager_(eager), rules_(rules), reference_(reference) {}

  /// Gathers the noise of a careful kernel, until the output is within it.
  Grade measure(size_t output, const Lineage& lineage, Noise& noise);
  /// Gathers that of a kernel with narrow steps and sums, until the output is not `wrong`.
  Grade measure_narrow(size_t output, const Lineage& lineage, Noise& noise);

  Perturbation undisturbed() const { return perturbation_for(eager_, rules_); }
  /// Two perturbations with one size, seed, reach and direction are taken to be the same.
  std::optional<Tensor> run(size_t output, const Perturbation& perturbation);

  /// The output's shapes when computed values land on the far side of any jump within reach.
  std::vector<Shape> shapes_within_reach(size_t output, const Lineage& lineage);

  /// How far rounding may move each element of `values`, which eager PyTorch gives as the one
  /// output of `variant`.
  std::vector<double> reach_of(const Case& variant, const Tensor& values) const;

 private:
  /// What is said of each step is left until a run is made, as most are found among the earlier.
  Perturbation with_steps(Perturbation perturbation) const;

  const Case& case_;
  const Evaluation& eager_;
  const Rules& rules_;
  Reference& reference_;
  using Key = std::tuple<double, int, uint64_t, Perturbation::Reach, bool>;
  std::map<Key, std::optional<std::vector<Tensor>>> runs_;
};

}  // namespace opcliff
