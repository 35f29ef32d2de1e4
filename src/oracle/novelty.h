#pragma once

#include <cstdint>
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

  /// The ways in which a value can be new. One may be common where another is impossible.
  enum class Kind : uint8_t {
    for_its_place,    ///< Far from all that its own element took.
    beyond_all,       ///< Beyond all of any element.
    between,          ///< None of the values that occur, where only certain ones do.
    between_its_own,  ///< Likewise, of an element that takes only two values, as after dropout.
  };

  /// Adds to what is known of each element.
  void learn(const Draw& draw);

  /// The draw's values that are new in this way.
  std::vector<double> of(const Draw& draw, Kind kind) const;

 private:
  bool is_novel(size_t element, double value, Kind kind) const;

  double rounding_;
  /// For each element.
  Draw least_, most_;
  /// Whether it took any value but those two.
  std::vector<bool> many_;
  /// Every finite value that came up, in order.
  Draw pooled_;
  /// The usual size of a value.
  double size_ = 0;
  /// No value came up only once, so there are unlikely to be others.
  bool complete_ = true;
};

}  // namespace opcliff
