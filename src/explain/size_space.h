#pragma once

#include "explain/size_pattern.h"
#include "reduce/sizing.h"

namespace opcliff {

/// The case at one point of a SizeSpace. The searches look at each point many times, and hashing a
/// case is slow, so its hash and its trace are kept with it.
struct SizedCase {
  SizedCase(Prober& prober, Case valid);

  /// Null if the case has no such input or step.
  const TensorType* type(const std::string& name) const { return type_of(c, *shapes, {name}); }

  Case c;
  std::string hash;
  const Evaluation* shapes;
};

/// One case at all the sizes that have been tried. A point has a size for each of a Sizer's groups.
class SizeSpace {
 public:
  /// The case must be valid, and fail.
  SizeSpace(Prober& prober, const Case& c);

  Prober& prober() const { return prober_; }
  const Sizer& sizer() const { return sizer_; }
  /// How many of the groups are varied.
  size_t count() const { return count_; }
  /// Of the largest tensor, at the case's own sizes.
  int64_t elements() const { return elements_; }
  /// Each run takes seconds, so few can be made.
  bool is_large() const;
  /// The most elements that a tensor may grow to.
  int64_t room() const;
  /// How far group i can grow from `base` within that room: a multiple of its size there.
  int64_t farthest(const Shape& base, size_t i);

  /// Null if PyTorch rejects these sizes.
  const SizedCase* at(const Shape& sizes);
  const TensorType* type_at(const Shape& sizes, const std::string& name);
  /// `other` for a point that has no case.
  std::vector<Sign> run(const std::vector<Shape>& points);
  /// What is known of the points that differ from `base` in group i alone.
  Samples along(const Shape& base, size_t i) const;
  const std::map<Shape, SizedCase>& cases() const { return cases_; }

 private:
  Prober& prober_;
  const Sizer sizer_;
  const size_t count_;
  const int64_t elements_;
  std::map<Shape, SizedCase> cases_;
};

/// The sizes, with another for group i.
Shape resized(Shape sizes, size_t i, int64_t value);

/// A condition on the product of some groups' sizes, before it is put in terms of a tensor.
struct SizeRule {
  std::set<size_t> groups;
  Condition condition;

  int64_t product(const Shape& sizes) const;
  bool holds(const Shape& sizes) const { return allows(condition, product(sizes)); }
};

/// What lies between the least and the greatest sizes that fail.
struct SizeSurvey {
  /// Remainders, powers of two and gaps.
  std::vector<SizeRule> patterns;
  /// Groups along which sizes both pass and fail, in no pattern that was recognised.
  std::set<size_t> irregular;
};

/// Samples each group far to both sides of the case's own size. `hints` are sizes worth trying.
SizeSurvey survey_sizes(SizeSpace& space, const std::set<int64_t>& hints);

/// Plots the points that have been run, once the conditions on sizes are known.
SizeMap map_sizes(const SizeSpace& space, const std::vector<Condition>& conditions);

/// Points that no search has seen: a few that meet every rule, and for each rule a few that miss it
/// alone. `base` meets them all.
std::vector<Shape> fresh_points(SizeSpace& space, const Shape& base,
                                const std::vector<SizeRule>& rules);

}  // namespace opcliff
