#include "oracle/kinks.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/calls.h"
#include "oracle/directions.h"
#include "oracle/limits.h"

namespace opcliff {
namespace {

using Reals = std::vector<double>;

/// The first runs go all one way, and then by position, which gives the conventions that kernels
/// follow. Random ones stop once so many in a row have explained nothing more.
constexpr int kOrderlyNudges = 4, kPatientNudges = 24, kMostNudges = 256;
constexpr int64_t kMostOftenNudged = 1 << 20;
/// In units of rounding: a run that moves the measures by less shows no direction.
constexpr double kLeastDirection = 1.0 / 64;
/// Of the largest gradient: far above what a nudge moves one by, and far below any rounding.
constexpr double kLeastRealShare = 1024 * kNudgeShare;
/// Up to so many elements are measures themselves, as the runs can then show all their directions.
constexpr size_t kMostMeasuredOneByOne = 32;

Dtype precision_of(const Dispute& dispute) {
  return coarser(dispute.lineage.precision, real_dtype(dispute.got.dtype()));
}

/// The least and the most that some runs have made of each of some numbers.
struct Hull {
  Reals least, most;

  void add(const Reals& values) {
    if (least.empty()) least = most = values;
    for (size_t i = 0; i < values.size(); ++i) {
      if (!std::isfinite(values[i])) continue;
      least[i] = std::fmin(least[i], values[i]);
      most[i] = std::fmax(most[i], values[i]);
    }
  }
  bool is_wide(size_t i, double slack) const { return most[i] - least[i] > slack; }
  bool holds(size_t i, double value, double slack) const {
    return value >= least[i] - slack && value <= most[i] + slack;
  }
};

/// All the gradients of one call, end to end, as the two sides of each kink give them.
///
/// Each element must lie in its hull. That is not enough for a tie, whose members share one
/// gradient between them. So sums are taken too, along which ties stay ties. Where no choice of
/// sides changes one, the backend's must have it too. They are the sum over each set of equal
/// inputs; and any combination of the `measures`, which also holds for ties between computed
/// values.
class Sides {
 public:
  explicit Sides(const Dispute& dispute) : dispute_(dispute) {
    const Evaluation& eager = dispute.eager;
    std::map<double, size_t> group_of_value;
    for (size_t i = 0; i < eager.outputs.size(); ++i) {
      const Place place = eager.place_of(i);
      if (place.role != Place::Role::gradient ||
          place.call != eager.place_of(dispute.output).call ||
          dispute.all_got[i].shape() != eager.outputs[i].shape() ||
          is_complex(dispute.all_got[i].dtype()) != is_complex(eager.outputs[i].dtype())) {
        continue;
      }
      if (i == dispute.output) first_ = groups_.size();
      outputs_.push_back(i);
      starts_.push_back(groups_.size());
      const auto given = given_values(dispute, place);
      const Reals values = given ? reals_in(*given) : Reals();
      for (size_t at = 0; at < static_cast<size_t>(eager.outputs[i].parts().numel()); ++at) {
        const bool known = at < values.size() && !std::isnan(values[at]);
        inputs_.push_back(known && std::isfinite(values[at]) ? values[at] : 0);
        groups_.push_back(
            known ? group_of_value.emplace(values[at], group_of_value.size() + 1).first->second
                  : 0);
      }
    }
    starts_.push_back(groups_.size());
    sizes_.resize(group_of_value.size() + 1);
    for (const size_t group : groups_) ++sizes_[group];
    got_ = joined(dispute.all_got);
    eager_ = joined(eager.outputs);
    elements_.add(eager_);
    sums_.add(summed(eager_));
  }

  /// Takes in the outputs of one more run.
  void add(const std::vector<Tensor>& outputs) {
    const Reals values = joined(outputs);
    if (values.size() != groups_.size()) return;
    elements_.add(values);
    sums_.add(summed(values));
    if (++runs_ == 1) set_units();
    grew_ = directions_.add(measures(values), kLeastDirection);
  }

  /// Whether the last run showed a new way in which the gradients may differ.
  bool grew() const { return grew_; }

  bool has_kinks() const {
    const double slack = rounding();
    for (size_t i = 0; i < groups_.size(); ++i) {
      if (elements_.is_wide(i, slack)) return true;
    }
    return false;
  }

  /// For each element of the disputed output: whether it is at a kink, and valid there.
  /// `by_chance` lets a tie's members lie outside their hulls, if as few do as chance would have.
  std::vector<bool> valid(bool by_chance = false) const {
    const double slack = rounding();
    if (runs_ == 0 || !keeps_measures())
      return std::vector<bool>(static_cast<size_t>(dispute_.got.numel()));
    const Reals sums = summed(got_);
    Reals largest(sizes_.size());
    int64_t wide = 0;
    int64_t outside = 0;
    for (size_t i = first_; i < first_ + static_cast<size_t>(dispute_.got.parts().numel()); ++i) {
      if (!elements_.is_wide(i, slack)) continue;
      ++wide;
      outside += elements_.holds(i, got_[i], slack) ? 0 : 1;
      largest[groups_[i]] = std::max({largest[groups_[i]], -elements_.least[i], elements_.most[i]});
    }
    // One more random run would be the least or the most of all for 2 in `runs_` elements.
    by_chance = by_chance && outside * runs_ <= 4 * wide;
    const size_t width = is_complex(dispute_.got.dtype()) ? 2 : 1;
    std::vector<bool> free(static_cast<size_t>(dispute_.got.numel()));
    std::vector<bool> invalid(free.size());
    for (size_t at = 0; at < free.size() * width; ++at) {
      const size_t i = first_ + at;
      const size_t group = groups_[i];
      const double summed_slack = slack * std::sqrt(static_cast<double>(sizes_[group]));
      const bool tied = group > 0 && largest[group] > 0 && !sums_.is_wide(group, summed_slack);
      // A member of a wide tie may have won in no run.
      const bool right = tied ? sums_.holds(group, sums[group], summed_slack) &&
                                    (elements_.is_wide(i, slack) && !by_chance
                                         ? elements_.holds(i, got_[i], slack)
                                         : std::fabs(got_[i]) <= largest[group] + slack)
                              : elements_.holds(i, got_[i], slack);
      if (tied || elements_.is_wide(i, slack)) free[at / width] = true;
      if (!right) invalid[at / width] = true;
    }
    for (size_t i = 0; i < free.size(); ++i) free[i] = free[i] && !invalid[i];
    return free;
  }

  /// How many elements of the disputed output are still far from eager's, and not `valid`.
  int64_t unexplained(const std::vector<bool>& valid) const {
    const Reals expected = reals_in(dispute_.expected());
    const size_t width = is_complex(dispute_.got.dtype()) ? 2 : 1;
    const double slack = rounding();
    int64_t count = 0;
    for (size_t at = 0; at < expected.size(); ++at)
      count += !valid[at / width] && std::fabs(got_[first_ + at] - expected[at]) > slack ? 1 : 0;
    return count;
  }

 private:
  Reals joined(const std::vector<Tensor>& outputs) const {
    Reals all;
    for (const size_t i : outputs_)
      std::ranges::copy(reals_in(outputs.at(i)), std::back_inserter(all));
    return all;
  }

  /// For each gradient: its sum, and the sum of it times its input. Then each element, if there are
  /// few. With `sizes`, the same sums of magnitudes. Where eager has no derivative, none counts.
  Reals plain_measures(const Reals& values, bool sizes = false) const {
    Reals all;
    for (size_t part = 0; part < outputs_.size(); ++part) {
      double sum = 0;
      double scaled = 0;
      for (size_t i = starts_[part]; i < starts_[part + 1]; ++i) {
        if (!std::isfinite(eager_[i])) continue;
        sum += sizes ? std::fabs(values[i]) : values[i];
        scaled += sizes ? std::fabs(values[i] * inputs_[i]) : values[i] * inputs_[i];
      }
      all.insert(all.end(), {sum, scaled});
    }
    for (size_t i = 0; i < values.size() && values.size() <= kMostMeasuredOneByOne; ++i)
      all.push_back(std::isfinite(eager_[i]) ? (sizes ? std::fabs(values[i]) : values[i]) : 0);
    return all;
  }

  /// The same in units of rounding.
  Reals measures(const Reals& values) const {
    Reals all = plain_measures(values);
    for (size_t i = 0; i < all.size(); ++i) all[i] /= units_[i];
    return all;
  }

  /// Independent errors of each term, and then those that are all alike.
  void set_units() {
    // With nothing but zeros so far, the upstream gradient gives the scale.
    const double slack = rounding() > 0 ? rounding() : share_of_rounding(dispute_);
    units_ = plain_measures(eager_, true);
    for (double& unit : units_) unit *= 2 * epsilon(precision_of(dispute_));
    for (size_t part = 0; part < outputs_.size(); ++part) {
      const auto inputs =
          std::span(inputs_).subspan(starts_[part], starts_[part + 1] - starts_[part]);
      const double squares = std::inner_product(inputs.begin(), inputs.end(), inputs.begin(), 0.0);
      units_[2 * part] += slack * std::sqrt(static_cast<double>(inputs.size()) + 1);
      units_[2 * part + 1] += slack * (squares > 0 ? std::sqrt(squares) : 1);
    }
    for (double& unit : std::span(units_).subspan(2 * outputs_.size())) unit += slack;
  }

  bool keeps_measures() const {
    // Eager's own choice is valid too, but its rounding shows no direction.
    Directions all = directions_;
    const double reach = std::sqrt(static_cast<double>(units_.size()));
    all.add(measures(eager_), reach);
    return all.distance(measures(got_)) <= reach;
  }

  Reals summed(const Reals& values) const {
    Reals sums(sizes_.size());
    for (size_t i = 0; i < values.size(); ++i) sums[groups_[i]] += values[i];
    return sums;
  }

  /// How far rounding may move an element: some ULP of a typical one that is not 0.
  double rounding() const {
    Reals sizes;
    for (size_t i = 0; i < groups_.size(); ++i) {
      const double size = std::max(-elements_.least[i], elements_.most[i]);
      if (std::isfinite(size) && size > 0) sizes.push_back(size);
    }
    if (sizes.empty()) return 0;
    // A gradient that is 0 but for the nudges has no rounding to go by.
    std::erase_if(sizes, [least = std::ranges::max(sizes) * kLeastRealShare](double size) {
      return size < least;
    });
    const auto high = sizes.begin() + std::ssize(sizes) * 7 / 8;
    std::ranges::nth_element(sizes, high);
    return *high * share_of_rounding(dispute_);
  }

  const Dispute& dispute_;
  /// The gradients, and where each starts, followed by where the last ends.
  std::vector<size_t> outputs_, starts_;
  /// Where the disputed output starts.
  size_t first_ = 0;
  /// For each element, a number for its input's value; 0 if that is not known. And their counts.
  std::vector<size_t> groups_;
  std::vector<int64_t> sizes_;
  /// For each element: its input's value, or 0; and the backend's gradient.
  Reals inputs_, got_, eager_;
  Hull elements_, sums_;
  /// How far rounding may move each of the `measures`.
  Reals units_;
  Directions directions_;
  int64_t runs_ = 0;
  bool grew_ = false;
};

}  // namespace

Reals reals_in(const Tensor& tensor) {
  Reals values(static_cast<size_t>(tensor.parts().numel()));
  tensor.parts().read(0, values);
  return values;
}

double share_of_rounding(const Dispute& dispute) {
  return epsilon(precision_of(dispute)) * (is_16_bit(precision_of(dispute)) ? 4 : 256);
}

std::optional<Tensor> given_values(const Dispute& dispute, const Place& gradient) {
  const Input* input = find_input(dispute.c, name_in_call(gradient.of, gradient.call));
  if (input == nullptr) input = find_input(dispute.c, gradient.of);
  if (input == nullptr) return std::nullopt;
  const auto values =
      dispute.reference.eager({.inputs = dispute.c.inputs, .outputs = {{input->name}}});
  return values ? std::optional(values->at(0)) : std::nullopt;
}

std::vector<bool> valid_at_kinks(const Dispute& dispute) {
  Sides sides(dispute);
  std::vector<bool> valid;
  const int most = dispute.got.numel() > kMostOftenNudged ? kOrderlyNudges + 2 : kMostNudges;
  // Where each element is a measure, every member of a tie must have won.
  const bool few = dispute.got.numel() <= static_cast<int64_t>(kMostMeasuredOneByOne);
  const int patience = few ? 4 * kPatientNudges : kPatientNudges;
  int64_t fewest = INT64_MAX;
  // Random runs must follow the orderly ones, before a sum counts as one that nothing changes.
  for (int run = 0, helped = 0; run < most && run <= helped + patience; ++run) {
    using Nudge = Perturbation::Nudge;
    Perturbation perturbation = dispute.meter.undisturbed();
    perturbation.nudge = run < 2 ? Nudge::up : run < kOrderlyNudges ? Nudge::ramp : Nudge::random;
    perturbation.mirrored = run % 2 == 1;
    perturbation.seed = static_cast<uint64_t>(run / 2);
    const auto outputs = dispute.reference.precise(dispute.c, perturbation, dispute.eager.mutated);
    if (!outputs || outputs->size() != dispute.all_got.size()) break;
    sides.add(*outputs);
    valid = sides.valid();
    const int64_t left = sides.unexplained(valid);
    const bool found_none = std::ranges::count(valid, true) == 0 && run >= 2 * kOrderlyNudges;
    if ((left == 0 && run >= kOrderlyNudges + 1) ||
        (found_none && left == fewest && !sides.has_kinks()))
      break;
    if (left < fewest || sides.grew()) helped = run;
    fewest = std::min(fewest, left);
  }
  return valid.empty() || sides.unexplained(valid) == 0 ? valid : sides.valid(true);
}

}  // namespace opcliff
