#pragma once

#include <span>
#include <vector>

namespace opcliff {

/// The values of one random output.
using Draw = std::vector<double>;

/// Knows from many draws which values a random output takes, and where.
class Novelty {
 public:
  /// `rounding` is the relative error that a right value may have.
  Novelty(std::span<const Draw> draws, double rounding);

  /// The values that are far from all that their own element took; or beyond all of any element;
  /// or, where only certain values occur, none of those.
  std::vector<double> of(const Draw& draw) const;

 private:
  bool is_novel(size_t element, double value) const;

  double rounding_;
  /// For each element.
  Draw least_, most_;
  /// Every finite value that came up, in order.
  Draw pooled_;
  /// The usual size of a value.
  double size_ = 0;
  /// No value came up only once, so there are unlikely to be others.
  bool complete_ = true;
};

}  // namespace opcliff
