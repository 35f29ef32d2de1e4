#include "oracle/pooled.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace opcliff {
namespace {

using Series = std::vector<double>;

double dot(const Series& a, const Series& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double length(const Series& series) { return std::sqrt(dot(series, series)); }

double mean_length(const std::vector<Series>& runs) {
  double squares = 0;
  for (const Series& run : runs) squares += dot(run, run) / static_cast<double>(runs.size());
  return std::sqrt(squares);
}

}  // namespace

PooledError pool_errors(const ErrorSample& sample, const Limits& limits, double epsilon) {
  const double size = length(sample.value);
  const double careful = std::max({length(sample.eager_error), kOneRounding * length(sample.ulp),
                                   mean_length(sample.perturbed) / kPerturbationPerRounding});
  if (size == 0 || careful == 0) return {};
  // A result that cancels to less than its own rounding error has no scale to be wrong by.
  const auto slope = [&](const Series& error) {
    return size < careful ? 0 : dot(error, sample.value) / (size * size);
  };
  const auto steepest = [&](const std::vector<Series>& runs) {
    double most = 0;
    for (const Series& run : runs) most = std::max(most, std::fabs(slope(run)));
    return most;
  };
  // Few elements say little: by chance alone, their RMS error and their slope vary this much.
  const auto count = static_cast<double>(
      std::ranges::count_if(sample.value, [](double value) { return value != 0; }));
  const double chance = 2 / std::sqrt(count);
  const double stray = chance * limits.rms.pass / limits.sums * careful / size;

  PooledError pooled{.rms = length(sample.error) / careful, .bias = slope(sample.error)};
  // A rounding is at most half of a perturbation.
  const double shared =
      std::max(2 * std::fabs(slope(sample.eager_error)), steepest(sample.perturbed) / 2);
  const double bias = std::fabs(pooled.bias) - stray;
  const double rms_limit = limits.rms.pass * (1 + chance);
  pooled.noisy = pooled.rms > rms_limit;
  pooled.biased =
      std::fabs(pooled.bias) - limits.sums * stray > std::max(limits.bias.pass * epsilon, shared);
  pooled.by_allowance = pooled.rms > rms_limit / limits.sums ||
                        bias > std::max(limits.bias.pass / limits.sums * epsilon, shared);
  pooled.leans = std::fabs(pooled.bias) > 3 * kOneRounding * epsilon;

  const bool very_noisy = pooled.rms >= limits.rms.wrong * (1 + chance);
  const bool very_biased = bias >= std::max(limits.bias.wrong * epsilon, 4 * shared);
  const double narrow = mean_length(sample.narrow);
  pooled.biased = pooled.biased || very_biased;
  pooled.severe = very_noisy || very_biased;
  pooled.wrong = (very_noisy && length(sample.error) >= kNarrowRms * (1 + chance) * narrow) ||
                 (very_biased && std::fabs(pooled.bias) >= kNarrowBias * steepest(sample.narrow) +
                                                               chance * narrow / size);
  return pooled;
}

}  // namespace opcliff
