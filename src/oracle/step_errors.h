#pragma once

#include "result/mismatch.h"

namespace opcliff {

/// The figures by which the errors of a quantised output are judged, and the most that disturbed
/// runs of the reference have shown of each. Errors are differences from the expected values.
class StepErrors {
 public:
  using Errors = std::vector<double>;

  /// A figure that is beyond its limit.
  struct Excess {
    enum class Of : uint8_t { worst, aggregate, strays } of = Of::worst;
    /// The figure over its limit.
    double ratio = 0;
    /// For any of them, its `limit` is the figure's.
    Aggregate aggregate;
    /// For a shift or a gain: at which index of its axis, and as an error or a share of the value.
    int64_t index = 0;
    double amount = 0;
  };

  /// `floor` is the share of its value by which any element may be off.
  StepErrors(Errors expected, Shape shape, double floor);

  void add_run(const Errors& errors);
  /// The plainest of the figures that are beyond what the runs so far explain.
  std::optional<Excess> excess(const Errors& errors) const;
  /// Whether an error is far more than any run has shown at this element.
  bool strays(size_t at, double error) const;
  /// Whether an element strays by a good part of its value. A few strays are no excess, and beside
  /// larger values not even these are.
  bool has_gross_stray(const Errors& errors) const;
  /// Whether nearly all the errors are one and the same, which noise of their size seldom is, and
  /// no run's are.
  bool is_even_shift(const Errors& errors) const;
  /// Whichever of those two holds, as an excess.
  Excess unlike_the_runs(const Errors& errors) const;

 private:
  std::vector<Excess> aggregates_of(const Errors& errors) const;
  Excess shift_of(const Errors& errors, const Aggregate& aggregate) const;
  int64_t most_strays_of_a_run() const;

  Errors expected_;
  Shape shape_;
  double floor_;
  int runs_ = 0;
  double worst_ = 0;
  /// The most that any run's errors were alike. See `evenness`.
  double evenness_ = 0;
  /// In the order of `aggregates_of`.
  std::vector<double> aggregates_;
  /// For each element: its largest move, the run that made that, and the largest of the others.
  Errors most_, next_;
  std::vector<int> mover_;
};

}  // namespace opcliff
