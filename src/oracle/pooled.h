#pragma once

#include <vector>

#include "oracle/limits.h"

namespace opcliff {

/// A sample of an output's elements. Each is in its own noise unit, so that all weigh alike.
struct ErrorSample {
  /// The right value; the backend's error; eager PyTorch's; and the size of one ULP.
  std::vector<double> value, error, eager_error, ulp;
  /// How far each run moved each element. Those of `perturbed` are for one ULP.
  std::vector<std::vector<double>> perturbed, narrow;
};

/// What is wrong with an output as a whole, where no one element need stand out.
struct PooledError {
  /// The RMS error, in units of a careful kernel's.
  double rms = 0;
  /// The error regressed on the result: 0.01 for a result that is 1% too large.
  double bias = 0;
  /// Whether each is beyond rounding.
  bool noisy = false, biased = false;
  /// Whether either would be, but for the allowance that a long sum gets.
  bool by_allowance = false;
  /// Whether the bias is more than one rounding gives, though perhaps by chance.
  bool leans = false;
  /// Whether either is a fault; and would be, if the narrow runs did not explain it.
  bool wrong = false, severe = false;
};

/// `epsilon` is that of the precision that the limits are for.
PooledError pool_errors(const ErrorSample& sample, const Limits& limits, double epsilon);

}  // namespace opcliff
