// Finds thresholds and windows on each dimension and on products of them.
//
// A survey comes first, and finds patterns such as "no multiple of 8". The searches here then keep
// to the sizes that those patterns admit, among which the failing ones form a range.
//
// At the reduced case every size is at an edge, so shortening one axis also drops the element
// count. To tell a limit on the axis from a limit on the count, sizes are traded against each
// other; and once a limit on the count is known, each axis is searched with the count held.

#include <algorithm>

#include "explain/size_check.h"
#include "reduce/edge_search.h"

namespace opcliff {
namespace {

using Quantity = Condition::Quantity;

int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / std::max<int64_t>(b, 1); }

/// What is known of one number.
struct Range {
  std::optional<Boundary> low, high;

  bool has(int64_t value) const {
    return (!low || value >= low->fails) && (!high || value <= high->fails);
  }
};

std::optional<Boundary> if_witnessed(const Boundary& boundary) {
  return boundary.passes ? std::optional(boundary) : std::nullopt;
}

/// The lengths of a case's axes.
std::set<int64_t> lengths_in(const Case& c) {
  std::set<int64_t> lengths;
  for (const Input& input : c.inputs)
    lengths.insert(input.spec.type.shape.begin(), input.spec.type.shape.end());
  return lengths;
}

class SizeProbe {
 public:
  SizeProbe(Prober& prober, Finding& finding, const Case& base)
      : prober_(prober),
        finding_(finding),
        space_(prober, base),
        base_(space_.sizer().sizes()),
        count_(space_.count()),
        ranges_(count_) {}

  /// The lower bounds alone, most of whose runs the reduction has made.
  void find_threshold_if_large() {
    if (!space_.is_large()) return;
    find_lower_bounds();
    trade_lower_bounds();
    report();
    check_size_conditions(space_, finding_, false);
  }

  void run() {
    survey_ = survey_sizes(space_, lengths_in(finding_.original));
    find_lower_bounds();
    trade_lower_bounds();
    for (size_t i = 0; i < count_; ++i) probe_upwards(i);
    trade_upper_bounds();
    search_with_product_held();
    drop_contradicted();
    const size_t notes = finding_.notes.size();
    drop_chance_bounds();
    report();
    note_irregular_sizes(space_, base_, survey_, finding_);
    test_on_fresh_shapes();
    check_size_conditions(space_, finding_, finding_.notes.size() > notes);
    finding_.size_map = map_sizes(space_, finding_.conditions);
  }

 private:
  Shape with(size_t i, int64_t value, const Shape& sizes = {}) const {
    return resized(sizes.empty() ? base_ : sizes, i, value);
  }

  bool admits(const Shape& sizes) const {
    return std::ranges::all_of(survey_.patterns,
                               [&](const SizeRule& pattern) { return pattern.holds(sizes); });
  }

  /// The sizes, with group j moved by `step` (1 or -1) until the patterns admit them, if it can be.
  Shape admitted(const Shape& sizes, size_t j, int64_t step) const {
    const auto holds = [&](int64_t value) {
      return std::ranges::all_of(survey_.patterns, [&](const SizeRule& pattern) {
        return !pattern.groups.contains(j) || pattern.holds(with(j, value, sizes));
      });
    };
    return with(j, next_admitted(holds, sizes[j], step).value_or(sizes[j]), sizes);
  }

  /// Group i at `value`, with group j changed so that their product is no less than at the base.
  Shape traded(size_t i, int64_t value, size_t j) const {
    return admitted(with(j, ceil_div(base_[i] * base_[j], value), with(i, value)), j, 1);
  }

  std::optional<Case> make(const Shape& sizes) {
    const SizedCase* sized = space_.at(sizes);
    return sized != nullptr ? std::optional(sized->c) : std::nullopt;
  }

  /// Group i at `value`. A case too large to grow gives up as much of its longest other member.
  Shape along(size_t i, int64_t value) const {
    const auto longest = std::ranges::max_element(members_, {}, [&](size_t j) { return base_[j]; });
    const bool trades = space_.is_large() && members_.contains(i) && *longest != i;
    return trades && value > base_[i] ? traded(i, value, *longest) : with(i, value);
  }

  Line line(size_t i) {
    return {[=, this](int64_t value) { return make(along(i, value)); },
            std::max<int64_t>(space_.elements() / std::max<int64_t>(base_[i], 1), 1), true,
            [=, this](int64_t value) { return admits(along(i, value)); }};
  }

  /// A point that misses a pattern passes for that reason, and says nothing of a bound.
  std::vector<Sign> signs(const std::vector<Shape>& points) {
    std::vector<Shape> telling;
    std::ranges::copy_if(points, std::back_inserter(telling),
                         [&](const Shape& sizes) { return admits(sizes); });
    std::vector<Sign> result = space_.run(telling);
    for (size_t k = 0; k < points.size(); ++k) {
      if (!admits(points[k]))
        result.insert(result.begin() + static_cast<ptrdiff_t>(k), Sign::other);
    }
    return result;
  }

  /// Reduction bisects, so under a pattern it may have stopped above the least size that fails.
  /// The base moves down to that size.
  void find_lower_bounds() {
    for (bool moved = true; std::exchange(moved, false);) {
      for (size_t i = 0; i < count_; ++i) {
        if (base_[i] <= 1) continue;
        const Samples samples = space_.along(base_, i);
        const auto least = std::ranges::find_if(samples, [&](const auto& each) {
          return each.second == Sample::fails && admits(with(i, each.first));
        });
        const Boundary edge =
            find_boundary(prober_, line(i), least != samples.end() ? least->first : base_[i], 1);
        ranges_[i].low = if_witnessed(edge);
        moved = moved || edge.fails < base_[i];
        base_[i] = edge.fails;
      }
    }
  }

  int64_t product(const Shape& sizes) const {
    int64_t total = 1;
    for (const size_t i : members_) total *= sizes[i];
    return total;
  }

  /// A lower bound that another group can make up for is a bound on their product.
  void trade_lower_bounds() {
    std::vector<Shape> points;
    std::vector<std::pair<size_t, size_t>> pairs;
    for (size_t i = 0; i < count_; ++i) {
      for (size_t j = 0; j < count_ && ranges_[i].low; ++j) {
        if (i == j || base_[j] == 0) continue;
        points.push_back(traded(i, *ranges_[i].low->passes, j));
        pairs.emplace_back(i, j);
        // Doubling keeps a size a multiple of whatever it was, which one more or less does not.
        if (base_[i] < 16 * base_[j] || base_[j] == 1) continue;
        points.push_back(with(j, 2 * base_[j], with(i, ceil_div(base_[i], 2))));
        pairs.emplace_back(i, j);
      }
    }
    const std::vector<Sign> result = signs(points);
    std::optional<Shape> witness;
    for (size_t k = 0; k < pairs.size(); ++k) {
      if (result[k] != Sign::fails) continue;
      members_.insert({pairs[k].first, pairs[k].second});
      const Shape below = with(pairs[k].first, *ranges_[pairs[k].first].low->passes);
      if (!witness || numel(below) > numel(*witness)) witness = below;
    }
    if (!witness) return;
    product_low_ = {base_, *witness};
    for (const size_t i : members_) {
      if (!ranges_[i].low) continue;
      const Shape below = with(i, *ranges_[i].low->passes);
      if (product(below) > product(product_low_->second)) product_low_->second = below;
      ranges_[i].low.reset();
    }
  }

  /// An upper bound lies between the greatest size that fails and the next admitted one that
  /// passes. The sizes tried here are the next, a multiple of every vector width, and a far one.
  void probe_upwards(size_t i) {
    if (survey_.irregular.contains(i)) return;
    const int64_t farthest = space_.farthest(base_, i);
    const int64_t far = farthest - 1 + farthest % 2;
    std::set<int64_t> distinct = {base_[i] + 1, std::min(ceil_div(base_[i] + 2, 64) * 64, far),
                                  far};
    if (space_.is_large() && base_[i] == 1) distinct = {2};
    // Where sizes must divide, only multiples of the base's are sure to be valid.
    if (!make(along(i, far))) distinct = {2 * base_[i], farthest};
    std::vector<Shape> points;
    for (const int64_t value : distinct) points.push_back(admitted(along(i, value), i, -1));
    const std::vector<Sign> result = signs(points);
    Samples samples = space_.along(base_, i);
    for (size_t k = 0; k < points.size(); ++k) {
      if (result[k] != Sign::other)
        samples.emplace(points[k][i], result[k] == Sign::fails ? Sample::fails : Sample::passes);
    }
    int64_t greatest = base_[i];
    std::optional<int64_t> beyond;
    for (const auto& [size, sample] : samples) {
      if (size <= base_[i] || !admits(along(i, size))) continue;
      if (sample == Sample::fails) std::tie(greatest, beyond) = std::pair(size, std::nullopt);
      if (sample != Sample::fails && !beyond) beyond = size;
    }
    if (!beyond) return;
    const Boundary edge = find_boundary(prober_, line(i), greatest, *beyond);
    samples = space_.along(base_, i);
    const auto witness = samples.find(edge.passes.value_or(0));
    if (witness == samples.end() || witness->second != Sample::passes_faintly)
      ranges_[i].high = if_witnessed(edge);
  }

  /// Two upper bounds are one bound on a product if going past one while the other shrinks still
  /// fails, or if being at one while the other grows passes.
  void trade_upper_bounds() {
    std::set<size_t> linked;
    for (size_t i = 0; i < count_; ++i) {
      for (size_t j = 0; j < count_ && ranges_[i].high && base_[i] > 0; ++j) {
        if (i == j || !ranges_[j].high || base_[j] == 0) continue;
        const Boundary& edge = *ranges_[i].high;
        const Shape shrunk =
            admitted(with(j, edge.fails * base_[j] / *edge.passes, with(i, *edge.passes)), j, -1);
        const Shape grown = admitted(with(j, base_[j] + 1, with(i, edge.fails)), j, 1);
        const bool can_shrink = shrunk[j] > 0 && ranges_[j].has(shrunk[j]);
        if ((can_shrink && signs({shrunk})[0] == Sign::fails) ||
            (ranges_[j].has(grown[j]) && signs({grown})[0] == Sign::passes)) {
          linked.insert({i, j});
        }
      }
    }
    if (linked.empty()) return;
    members_.insert(linked.begin(), linked.end());
    Shape most = base_;
    for (const size_t i : linked) {
      const Shape edge = with(i, ranges_[i].high->fails);
      if (product(edge) > product(most)) most = edge;
    }
    for (const size_t i : members_) {
      if (!ranges_[i].high) continue;
      const Shape beyond = with(i, *ranges_[i].high->passes);
      if (product(beyond) <= product(most)) continue;
      if (!product_high_ || product(beyond) < product(product_high_->second))
        product_high_ = {most, beyond};
      ranges_[i].high.reset();
      hidden_above_.insert(i);
    }
  }

  /// Looks for each member's own bounds, with its longest partner making up the product.
  void search_with_product_held() {
    std::vector<size_t> order(members_.begin(), members_.end());
    std::ranges::stable_sort(order, {}, [&](size_t i) { return base_[i]; });
    const auto partner = [&](size_t i) {
      return i == order.back() ? order.end()[-2] : order.back();
    };
    for (const size_t i : order) {
      const size_t j = partner(i);
      const int64_t least =
          ranges_[j].high ? ceil_div(base_[i] * base_[j], ranges_[j].high->fails) : 1;
      if (!product_low_ || least >= base_[i]) continue;
      auto& low = ranges_[i].low =
          if_witnessed(find_boundary(prober_, held(i, j), base_[i], least));
      if (!low || !hidden_above_.contains(j)) continue;
      // The pass may have come from the partner's growth, if that has a bound not yet seen.
      const Shape partner_grown = with(i, low->fails, traded(i, *low->passes, j));
      if (fits_product(partner_grown) && signs({partner_grown})[0] == Sign::passes) low.reset();
    }
    for (const size_t i : order) {
      const size_t j = partner(i);
      const int64_t most = base_[i] * base_[j] / (ranges_[j].low ? ranges_[j].low->fails : 1);
      if (!hidden_above_.contains(i) || most <= base_[i]) continue;
      ranges_[i].high = if_witnessed(find_boundary(prober_, held(i, j), base_[i], most));
    }
  }

  bool fits_product(const Shape& sizes) const {
    return !product_high_ || product(sizes) <= product(product_high_->first);
  }

  /// Group i against group j, as far as the known bounds on j and on the product allow.
  Line held(size_t i, size_t j) {
    return {[=, this](int64_t value) {
              const Shape sizes = traded(i, value, j);
              return fits_product(sizes) && ranges_[j].has(sizes[j]) ? make(sizes) : std::nullopt;
            },
            1, true, [=, this](int64_t value) { return admits(traded(i, value, j)); }};
  }

  void drop_contradicted() {
    for (const auto& [sizes, sized] : space_.cases()) {
      if (prober_.known(sized.hash).sign != Sign::fails) continue;
      for (size_t i = 0; i < count_; ++i) {
        Range& range = ranges_[i];
        if (range.low && sizes[i] <= *range.low->passes) range.low.reset();
        if (range.high && sizes[i] >= *range.high->passes) range.high.reset();
      }
    }
  }

  void drop_chance_bounds() {
    bool dropped = false;
    if (product_low_ && is_chance_bound(space_, product_low_->first, product_low_->second)) {
      product_low_.reset();
      dropped = true;
    }
    const auto is_chance = [&](size_t i, int64_t fails, int64_t passes) {
      const bool chance = is_chance_bound(space_, holding_product(with(i, fails), i),
                                          holding_product(with(i, passes), i));
      dropped = dropped || chance;
      return chance;
    };
    for (size_t i = 0; i < count_; ++i) {
      for (auto* bound : {&ranges_[i].low, &ranges_[i].high}) {
        if (*bound && is_chance(i, (*bound)->fails, *(*bound)->passes)) bound->reset();
      }
    }
    std::erase_if(survey_.patterns, [&](const SizeRule& pattern) {
      return pattern.groups.size() == 1 &&
             std::ranges::any_of(pattern.condition.gaps, [&](const auto& gap) {
               return is_chance(*pattern.groups.begin(), gap.first - 1, gap.first);
             });
    });
    if (!dropped) return;
    finding_.notes.emplace_back(
        "Which sizes fail changes with the values: the fault needs a rare value, which a tensor "
        "may or may not hold.");
  }

  /// The axis that group i is, with no bounds yet.
  std::optional<Condition> name_group(size_t i) {
    const Sizer::Site& site = space_.sizer().groups()[i][0];
    const TensorType* type = space_.type_at(base_, site.owner);
    if (type == nullptr) return std::nullopt;
    if (count_ == 1 && type->shape.size() == 1) return Condition{Quantity::numel, site.owner};
    const int axis = static_cast<int>(site.axis) - static_cast<int>(type->shape.size());
    return Condition{Quantity::dim, site.owner, {axis}};
  }

  /// The tensor, and those of its axes, whose product is that of the groups.
  std::optional<Condition> name_product(const std::set<size_t>& groups) {
    std::vector<std::string> names;
    for (const Input& input : space_.sizer().base().inputs) names.push_back(input.name);
    for (const Step& step : space_.sizer().base().steps) names.push_back(step.name);
    std::optional<Condition> partial;
    for (const std::string& name : names) {
      const TensorType* type = space_.type_at(base_, name);
      std::set<size_t> movers;
      std::set<int> axes;
      for (size_t i = 0; i < count_ && type != nullptr; ++i) {
        const TensorType* grown = space_.type_at(with(i, 2 * base_[i]), name);
        if (grown == nullptr || grown->shape.size() != type->shape.size()) continue;
        for (int axis = -static_cast<int>(type->shape.size()); axis < 0; ++axis) {
          if (grown->shape.end()[axis] == type->shape.end()[axis]) continue;
          movers.insert(i);
          if (groups.contains(i)) axes.insert(axis);
        }
      }
      if (!std::ranges::includes(movers, groups)) continue;
      // A group that is pinned to one size could not have shown itself to be a factor.
      const bool whole = std::ranges::all_of(movers, [&](size_t i) {
        return groups.contains(i) || (ranges_[i].high && ranges_[i].high->fails == base_[i]);
      });
      if (whole) return Condition{Quantity::numel, name};
      if (!partial) partial = {Quantity::product, name, {axes.begin(), axes.end()}};
    }
    return partial;
  }

  void add_row(const Shape& sizes) {
    const SizedCase* sized = space_.at(sizes);
    if (!shown_.insert(sizes).second || sizes == space_.sizer().sizes() || sized == nullptr) return;
    finding_.experiments.push_back(
        {"Size", inputs_text(sized->c), prober_.run_carefully({sized->c})[0]});
  }

  void report() {
    if (auto condition = members_.empty() ? std::nullopt : name_product(members_)) {
      const auto value = [&](const Shape& sizes) {
        add_row(sizes);
        return measure(*condition, space_.type_at(sizes, condition->of)->shape).value_or(0);
      };
      if (product_low_) {
        condition->min = value(product_low_->first);
        condition->passes_at.push_back(value(product_low_->second));
      }
      if (product_high_) {
        condition->max = value(product_high_->first);
        condition->passes_at.push_back(value(product_high_->second));
      }
      if (!condition->passes_at.empty()) finding_.conditions.push_back(*condition);
    }
    for (size_t i = 0; i < count_; ++i) report_group(i);
    for (const SizeRule& pattern : survey_.patterns) report_pattern(pattern);
  }

  void report_group(size_t i) {
    const Range& range = ranges_[i];
    auto condition = range.low || range.high ? name_group(i) : std::nullopt;
    if (!condition) return;
    for (const auto* bound : {&range.low, &range.high}) {
      if (!*bound) continue;
      (bound == &range.low ? condition->min : condition->max) = (*bound)->fails;
      condition->passes_at.push_back(*(*bound)->passes);
      add_row(holding_product(with(i, *(*bound)->passes), i));
      add_row(holding_product(with(i, (*bound)->fails), i));
    }
    finding_.conditions.push_back(*condition);
  }

  void report_pattern(const SizeRule& pattern) {
    constexpr size_t kMostTurns = 3;
    const size_t i = *pattern.groups.begin();
    auto subject = pattern.groups.size() == 1 ? name_group(i) : name_product(pattern.groups);
    if (!subject) return;
    // The table shows the first few places where failing turns to passing, or back.
    const Shape& own = space_.sizer().sizes();
    const Samples samples = space_.along(own, i);
    size_t turns = 0;
    for (auto each = samples.begin(); std::next(each) != samples.end(); ++each) {
      const Shape here = with(i, each->first, own);
      const Shape next = with(i, std::next(each)->first, own);
      if (pattern.holds(here) == pattern.holds(next) || ++turns > kMostTurns) continue;
      add_row(here);
      add_row(next);
    }
    Condition condition = pattern.condition;
    condition.of = subject->of;
    condition.axes = subject->axes;
    if (condition.gaps.empty()) {
      finding_.conditions.insert(finding_.conditions.begin(), condition);
      return;
    }
    // Gaps and bounds of one size are one condition.
    const auto bounds = std::ranges::find_if(finding_.conditions, [&](const Condition& each) {
      return each.quantity == subject->quantity && each.of == subject->of &&
             each.axes == subject->axes;
    });
    (bounds != finding_.conditions.end() ? *bounds : finding_.conditions.emplace_back(*subject))
        .gaps = condition.gaps;
  }

  /// The sizes, with the longest member but `fixed` changed to bring the product into its range.
  Shape holding_product(Shape sizes, size_t fixed) const {
    std::optional<size_t> longest;
    for (const size_t j : members_) {
      if (j != fixed && (!longest || base_[j] > base_[*longest])) longest = j;
    }
    const bool too_small = product_low_ && product(sizes) < product(product_low_->first);

    if (longest && (too_small || !fits_product(sizes))) {
      sizes[*longest] = 1;
      sizes[*longest] = ceil_div(product(base_), product(sizes));
      return admitted(sizes, *longest, 1);
    }
    return sizes;
  }

  void test_on_fresh_shapes() {
    constexpr size_t kMostShown = 4;
    std::vector<SizeRule> rules = survey_.patterns;
    for (size_t i = 0; i < count_; ++i) {
      if (const auto& low = ranges_[i].low) rules.push_back({{i}, {.min = *low->passes + 1}});
      if (const auto& high = ranges_[i].high) rules.push_back({{i}, {.max = *high->passes - 1}});
    }
    if (product_low_) rules.push_back({members_, {.min = product(product_low_->second) + 1}});
    if (product_high_) rules.push_back({members_, {.max = product(product_high_->second) - 1}});
    if (rules.empty()) return;
    const std::vector<Shape> points = fresh_points(space_, base_, rules);
    space_.run(points);
    for (size_t k = 0; k < std::min(points.size(), kMostShown); ++k) add_row(points[k]);
  }

  Prober& prober_;
  Finding& finding_;
  SizeSpace space_;
  /// The least sizes that fail.
  Shape base_;
  const size_t count_;
  SizeSurvey survey_;
  std::vector<Range> ranges_;
  /// The groups whose product is bounded; and for each bound, sizes that fail and sizes that pass.
  std::set<size_t> members_;
  std::optional<std::pair<Shape, Shape>> product_low_, product_high_;
  /// Members whose growth met the product's bound before any of their own.
  std::set<size_t> hidden_above_;
  std::set<Shape> shown_;
};

}  // namespace

void probe_sizes(Prober& prober, Finding& finding) {
  // With fewer than two axes, a length and the element count cannot be told apart.
  Case base = finding.general;
  while (rank_of(base) < 2) {
    auto higher = with_higher_rank(prober, base);
    if (!higher || rank_of(*higher) == rank_of(base) || prober.run(*higher).sign != Sign::fails)
      break;
    base = std::move(*higher);
  }
  // All of a large case's conditions take minutes, and its threshold is most of what is wanted.
  Finding if_cut_short = finding;
  SizeProbe(prober, if_cut_short, base).find_threshold_if_large();
  try {
    SizeProbe(prober, finding, base).run();
  } catch (...) {
    finding = std::move(if_cut_short);
    throw;
  }
}

void trace_curve(Prober& prober, Finding& finding) {
  const Sizer sizer(prober, finding.general);
  if (sizer.sizes().empty()) return;
  Shape sizes = sizer.sizes();
  int64_t& longest = *std::ranges::max_element(sizes);
  std::vector<Case> cases;
  for (; longest >= 16 && cases.size() < 8; longest /= 4) {
    if (auto c = sizer.at(sizes)) cases.insert(cases.begin(), std::move(*c));
  }
  const std::vector<Trial> trials = prober.run(cases);
  for (size_t i = 0; i < cases.size(); ++i) {
    finding.curve.push_back({largest_tensor(cases[i], *prober.shapes(cases[i])), trials[i].result});
  }
}

}  // namespace opcliff
