#pragma once

#include <map>
#include <string>

#include "oracle/novelty.h"
#include "tensor/shape.h"

namespace opcliff {

struct Statistic {
  std::string name;
  double value;
  /// How far it may stray although no draw did: for rounding, or for a few rare events.
  double slack;
};

/// What some draws of a random output say of each element, and statistics measured against that.
class DrawStatistics {
 public:
  /// `rounding` is the relative error that a right value may have; 0 for integers. With `coarse`, a
  /// 16-bit step comes before, and its rounding changes how often each value occurs.
  DrawStatistics(std::span<const Draw> draws, const Shape& shape, double rounding, bool coarse);

  /// `partner` is the same draw of an earlier output, or is empty.
  std::vector<Statistic> measure(const Draw& draw, const Draw& partner) const;

 private:
  struct Axis {
    size_t number, length, stride;
  };

  Draw offsets(const Draw& draw) const;
  double farthest(const Draw& draw) const;
  void add_values(const Draw& draw, std::vector<Statistic>& all) const;
  void add_counts(const Draw& draw, std::vector<Statistic>& all) const;
  void add_lanes(const Draw& draw, std::vector<Statistic>& all) const;
  void add_axes(const Draw& off, std::vector<Statistic>& all) const;

  double rounding_;
  Draw centre_, range_;
  std::vector<Axis> axes_;
  /// Every finite value of the draws, in order; and how often one draw has each, if all are whole.
  Draw pooled_;
  std::map<double, double> usual_counts_;
  double size_ = 0, spread_ = 0;
  /// The slack of a mean over all elements: for a few of them, and for the rounding of each.
  double few_, rounded_ = 0;
};

}  // namespace opcliff
