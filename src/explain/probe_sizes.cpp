// Finds thresholds and windows on each dimension and on products of them.
//
// At the reduced case every size is at an edge, so shortening one axis also drops the element
// count. To tell a limit on the axis from a limit on the count, sizes are traded against each
// other; and once a limit on the count is known, each axis is searched with the count held.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "explain/edge_search.h"
#include "explain/finding.h"
#include "explain/sizing.h"
#include "support/random.h"

namespace opcliff {
namespace {

using Quantity = Condition::Quantity;

constexpr size_t kMostGroups = 8;
/// Growing a case stops at about this many elements, unless it is larger to begin with.
constexpr int64_t kRoom = 1 << 20;

int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / std::max<int64_t>(b, 1); }

/// What is known of one number.
struct Range {
  std::optional<Boundary> low, high;
  int64_t modulus = 0;
  std::vector<int64_t> remainders;

  bool is_bounded() const { return low || high || modulus > 0; }
  bool has(int64_t value) const {
    return (!low || value >= low->fails) && (!high || value <= high->fails) &&
           (modulus == 0 || std::ranges::count(remainders, value % modulus) > 0);
  }
};

std::optional<Boundary> if_witnessed(const Boundary& boundary) {
  return boundary.passes ? std::optional(boundary) : std::nullopt;
}

class SizeProbe {
 public:
  SizeProbe(Lab& lab, Finding& finding, const Case& base)
      : lab_(lab),
        finding_(finding),
        sizer_(lab, base),
        base_(sizer_.sizes()),
        count_(std::min(base_.size(), kMostGroups)),
        elements_(std::max<int64_t>(largest_tensor(base, *lab.shapes(base)), 1)),
        ranges_(count_) {}

  void run() {
    for (size_t i = 0; i < count_; ++i) {
      if (base_[i] > 1) ranges_[i].low = if_witnessed(find_boundary(lab_, line(i), base_[i], 1));
    }
    trade_lower_bounds();
    for (size_t i = 0; i < count_; ++i) probe_upwards(i);
    trade_upper_bounds();
    search_with_product_held();
    drop_contradicted();
    report();
    test_on_fresh_shapes();
    std::vector<Case> tried;
    for (const auto& [sizes, c] : made_) tried.push_back(c);
    finding_.size_map = map_sizes(lab_, finding_.conditions, sizer_.base(), tried);
  }

 private:
  Shape with(size_t i, int64_t value, Shape sizes = {}) const {
    if (sizes.empty()) sizes = base_;
    sizes[i] = value;
    return sizes;
  }

  /// Group i at `value`, with group j changed so that their product is no less than at the base.
  Shape traded(size_t i, int64_t value, size_t j) const {
    return with(j, ceil_div(base_[i] * base_[j], value), with(i, value));
  }

  std::optional<Case> make(const Shape& sizes) {
    auto c = sizer_.at(sizes);
    if (c) made_.emplace(sizes, *c);
    return c;
  }

  /// Each run takes seconds.
  bool is_large() const { return elements_ > 8 * kRoom; }

  /// Group i at `value`. A case too large to grow gives up as much of its longest other member.
  Shape along(size_t i, int64_t value) const {
    const auto longest = std::ranges::max_element(members_, {}, [&](size_t j) { return base_[j]; });
    const bool trades = is_large() && members_.contains(i) && *longest != i;
    return trades && value > base_[i] ? traded(i, value, *longest) : with(i, value);
  }

  Line line(size_t i) {
    return {[=, this](int64_t value) { return make(along(i, value)); },
            std::max<int64_t>(elements_ / std::max<int64_t>(base_[i], 1), 1), true};
  }

  std::vector<Sign> signs(const std::vector<Shape>& points) {
    std::vector<Case> cases;
    std::vector<size_t> places;
    for (size_t i = 0; i < points.size(); ++i) {
      if (auto c = make(points[i])) {
        cases.push_back(std::move(*c));
        places.push_back(i);
      }
    }
    std::vector<Sign> result(points.size(), Sign::other);
    const std::vector<Trial> trials = lab_.run_carefully(cases);
    for (size_t i = 0; i < trials.size(); ++i) {
      result[places[i]] = trials[i].sign;
      if (trials[i].sign == Sign::fails) failing_.insert(points[places[i]]);
    }
    return result;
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

  int64_t farthest(size_t i) const {
    return std::max<int64_t>(base_[i], 1) *
           std::max<int64_t>(kRoom / elements_, is_large() ? 2 : 8);
  }

  /// The next size, a multiple of every vector width, and an odd one far away.
  void probe_upwards(size_t i) {
    const int64_t far = farthest(i) - 1 + farthest(i) % 2;
    std::set<int64_t> distinct = {base_[i] + 1, std::min(ceil_div(base_[i] + 2, 64) * 64, far),
                                  far};
    if (is_large() && base_[i] == 1) distinct = {2};
    // Where sizes must divide, only multiples of the base's are sure to be valid.
    if (!make(along(i, far))) distinct = {2 * base_[i], farthest(i)};
    std::vector<Shape> points;
    for (const int64_t value : distinct) points.push_back(along(i, value));
    const std::vector<Sign> result = signs(points);
    const auto first_pass = std::ranges::find(result, Sign::passes);
    if (first_pass == result.end()) return;
    if (std::find(first_pass, result.end(), Sign::fails) != result.end()) return fit_remainder(i);
    const auto at = static_cast<size_t>(first_pass - result.begin());
    const int64_t from = at > 0 && result[at - 1] == Sign::fails ? points[at - 1][i] : base_[i];
    ranges_[i].high = if_witnessed(find_boundary(lab_, line(i), from, points[at][i]));
  }

  void fit_remainder(size_t i) {
    const int64_t widest = is_large() ? 8 : 32;
    std::vector<Shape> points;
    for (int64_t step = 0; step <= widest + 1; ++step) points.push_back(along(i, base_[i] + step));
    for (const int64_t round : {64, 128})
      points.push_back(along(i, ceil_div(base_[i] + 2, round) * round));
    const std::vector<Sign> result = signs(points);
    for (const int64_t modulus : {2, 3, 4, 8, 16, 32}) {
      if (modulus > widest) break;
      std::map<int64_t, std::set<Sign>> seen;
      for (size_t k = 0; k < points.size(); ++k) {
        if (result[k] != Sign::other) seen[points[k][i] % modulus].insert(result[k]);
      }
      if (std::ranges::any_of(seen, [](const auto& entry) { return entry.second.size() > 1; }))
        continue;
      Range& range = ranges_[i];
      for (const auto& [remainder, found] : seen) {
        if (found.contains(Sign::fails)) range.remainders.push_back(remainder);
      }
      if (range.remainders.size() == seen.size()) break;
      range.modulus = modulus;
      // The pass just below the base may be the remainder's doing; whole periods below, it is not.
      const auto size_at = [&](int64_t period) {
        return (base_[i] - 1) % modulus + 1 + (period - 1) * modulus;
      };
      const Line periods{[&](int64_t period) { return make(with(i, size_at(period))); }, modulus,
                         true};
      const Boundary edge = find_boundary(lab_, periods, (base_[i] - 1) / modulus + 1, 1);
      range.low.reset();
      if (edge.passes && !members_.contains(i))
        range.low = {size_at(edge.fails), size_at(*edge.passes)};
      return;
    }
    ranges_[i].remainders.clear();
    finding_.notes.push_back("Larger sizes both pass and fail, in no pattern that was recognised.");
  }

  /// Two upper bounds are one bound on a product if going past one while the other shrinks still
  /// fails, or if being at one while the other grows passes.
  void trade_upper_bounds() {
    std::set<size_t> linked;
    for (size_t i = 0; i < count_; ++i) {
      for (size_t j = 0; j < count_ && ranges_[i].high && base_[i] > 0; ++j) {
        if (i == j || !ranges_[j].high || base_[j] == 0) continue;
        const Boundary& edge = *ranges_[i].high;
        const int64_t smaller = edge.fails * base_[j] / *edge.passes;
        const bool can_shrink = smaller > 0 && ranges_[j].has(smaller);
        const bool can_grow = ranges_[j].has(base_[j] + 1);
        if ((can_shrink && signs({with(j, smaller, with(i, *edge.passes))})[0] == Sign::fails) ||
            (can_grow && signs({with(j, base_[j] + 1, with(i, edge.fails))})[0] == Sign::passes)) {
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
      // Below a first multiple, every size passes for its remainder.
      if (!product_low_ || least >= base_[i] || ranges_[i].modulus >= base_[i]) continue;
      auto& low = ranges_[i].low = if_witnessed(find_boundary(lab_, held(i, j), base_[i], least));
      if (!low || !hidden_above_.contains(j)) continue;
      // The pass may have come from the partner's growth, if that has a bound not yet seen.
      const Shape partner_grown = with(i, low->fails, traded(i, *low->passes, j));
      if (fits_product(partner_grown) && signs({partner_grown})[0] == Sign::passes) low.reset();
    }
    for (const size_t i : order) {
      const size_t j = partner(i);
      const int64_t most = base_[i] * base_[j] / (ranges_[j].low ? ranges_[j].low->fails : 1);
      if (!hidden_above_.contains(i) || most <= base_[i]) continue;
      ranges_[i].high = if_witnessed(find_boundary(lab_, held(i, j), base_[i], most));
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
            1, true};
  }

  void drop_contradicted() {
    for (const Shape& sizes : failing_) {
      for (size_t i = 0; i < count_; ++i) {
        Range& range = ranges_[i];
        if (range.low && sizes[i] <= *range.low->passes) range.low.reset();
        if (range.high && sizes[i] >= *range.high->passes) range.high.reset();
      }
    }
  }

  const TensorType* type_at(const Shape& sizes, const std::string& name) {
    if (!made_.contains(sizes) && !make(sizes)) return nullptr;
    const Case& c = made_.at(sizes);
    return type_of(c, *lab_.shapes(c), {name});
  }

  /// The tensor, and those of its axes, whose product is the members'.
  std::optional<Condition> name_product() {
    std::vector<std::string> names;
    for (const Input& input : sizer_.base().inputs) names.push_back(input.name);
    for (const Step& step : sizer_.base().steps) names.push_back(step.name);
    std::optional<Condition> partial;
    for (const std::string& name : names) {
      const TensorType* type = type_at(base_, name);
      std::set<size_t> movers;
      std::set<int> axes;
      for (size_t i = 0; i < count_ && type != nullptr; ++i) {
        const TensorType* grown = type_at(with(i, 2 * base_[i]), name);
        if (grown == nullptr || grown->shape.size() != type->shape.size()) continue;
        for (int axis = -static_cast<int>(type->shape.size()); axis < 0; ++axis) {
          if (grown->shape.end()[axis] == type->shape.end()[axis]) continue;
          movers.insert(i);
          if (members_.contains(i)) axes.insert(axis);
        }
      }
      if (!std::ranges::includes(movers, members_)) continue;
      // A group that is pinned to one size could not have shown itself to be a member.
      const bool whole = std::ranges::all_of(movers, [&](size_t i) {
        return members_.contains(i) || (ranges_[i].high && ranges_[i].high->fails == base_[i]);
      });
      if (whole) return Condition{Quantity::numel, name};
      if (!partial) partial = {Quantity::product, name, {axes.begin(), axes.end()}};
    }
    return partial;
  }

  void add_row(const Shape& sizes) {
    if (!shown_.insert(sizes).second || sizes == base_ || !make(sizes)) return;
    const Case& c = made_.at(sizes);
    finding_.rows.push_back({"Size", inputs_text(c), lab_.run_carefully({c})[0]});
  }

  void report() {
    if (auto condition = members_.empty() ? std::nullopt : name_product()) {
      const auto value = [&](const Shape& sizes) {
        add_row(sizes);
        return measure(*condition, type_at(sizes, condition->of)->shape).value_or(0);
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
  }

  void report_group(size_t i) {
    const Range& range = ranges_[i];
    const Sizer::Site& site = sizer_.groups()[i][0];
    const TensorType* type = type_at(base_, site.owner);
    if (!range.is_bounded() || type == nullptr) return;
    const int axis = static_cast<int>(site.axis) - static_cast<int>(type->shape.size());
    if (range.modulus > 0) {
      finding_.conditions.push_back({.quantity = Quantity::remainder,
                                     .of = site.owner,
                                     .axes = {axis},
                                     .modulus = range.modulus,
                                     .remainders = range.remainders});
      for (int64_t step = 1; step <= std::min<int64_t>(range.modulus, 8); ++step)
        add_row(along(i, base_[i] + step));
    }
    if (!range.low && !range.high) return;
    Condition condition{Quantity::dim, site.owner, {axis}};
    if (count_ == 1 && type->shape.size() == 1) condition = {Quantity::numel, site.owner};
    for (const auto* bound : {&range.low, &range.high}) {
      if (!*bound) continue;
      (bound == &range.low ? condition.min : condition.max) = (*bound)->fails;
      condition.passes_at.push_back(*(*bound)->passes);
      add_row(holding_product(with(i, *(*bound)->passes), i));
      add_row(holding_product(with(i, (*bound)->fails), i));
    }
    finding_.conditions.push_back(condition);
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
    }
    return sizes;
  }

  bool is_inside(const Shape& sizes) const {
    for (size_t i = 0; i < count_; ++i) {
      if (!ranges_[i].has(sizes[i])) return false;
    }
    return (!product_low_ || product(sizes) >= product(product_low_->first)) && fits_product(sizes);
  }

  /// Shapes that no search has seen: two that meet every condition, and one that misses.
  void test_on_fresh_shapes() {
    if (members_.empty() && std::ranges::none_of(ranges_, &Range::is_bounded)) return;
    Random random(1);
    std::array<std::vector<Shape>, 2> points;
    for (int draw = 0; draw < 400 && (points[0].empty() || points[1].size() < 2); ++draw) {
      Shape sizes = base_;
      for (size_t i = 0; i < count_; ++i) {
        if (base_[i] > 0)
          sizes[i] = random.between(std::max<int64_t>(base_[i] / 3, 1), base_[i] * 3 / 2 + 2);
      }
      const bool inside = is_inside(sizes);
      auto& chosen = points[inside ? 1 : 0];
      if (chosen.size() < (inside ? 2U : 1U) && !made_.contains(sizes) && make(sizes))
        chosen.push_back(sizes);
    }
    for (const bool inside : {true, false}) {
      const std::vector<Shape>& chosen = points[inside ? 1 : 0];
      const std::vector<Sign> result = signs(chosen);
      for (size_t k = 0; k < chosen.size(); ++k) {
        add_row(chosen[k]);
        if (result[k] != (inside ? Sign::passes : Sign::fails)) continue;
        finding_.notes.push_back(fmt::format(
            fmt::runtime(
                inside ? "The size conditions are not the whole story: {} meets them, and passes."
                       : "The size conditions hold near the reduced case only: {} misses them, and "
                         "fails."),
            inputs_text(made_.at(chosen[k]))));
      }
    }
  }

  Lab& lab_;
  Finding& finding_;
  const Sizer sizer_;
  const Shape base_;
  const size_t count_;
  const int64_t elements_;
  std::vector<Range> ranges_;
  /// The groups whose product is bounded; and for each bound, sizes that fail and sizes that pass.
  std::set<size_t> members_;
  std::optional<std::pair<Shape, Shape>> product_low_, product_high_;
  /// Members whose growth met the product's bound before any of their own.
  std::set<size_t> hidden_above_;
  std::map<Shape, Case> made_;
  std::set<Shape> failing_, shown_;
};

}  // namespace

void probe_sizes(Lab& lab, Finding& finding) {
  // With fewer than two axes, a length and the element count cannot be told apart.
  Case base = finding.general;
  while (rank_of(base) < 2) {
    auto higher = with_higher_rank(lab, base);
    if (!higher || rank_of(*higher) == rank_of(base) || lab.run(*higher).sign != Sign::fails) break;
    base = std::move(*higher);
  }
  SizeProbe(lab, finding, base).run();
}

void trace_curve(Lab& lab, Finding& finding) {
  const Sizer sizer(lab, finding.general);
  if (sizer.sizes().empty()) return;
  Shape sizes = sizer.sizes();
  int64_t& longest = *std::ranges::max_element(sizes);
  std::vector<Case> cases;
  for (; longest >= 16 && cases.size() < 8; longest /= 4) {
    if (auto c = sizer.at(sizes)) cases.insert(cases.begin(), std::move(*c));
  }
  const std::vector<Trial> trials = lab.run(cases);
  for (size_t i = 0; i < cases.size(); ++i) {
    finding.curve.push_back({largest_tensor(cases[i], *lab.shapes(cases[i])), trials[i].result});
  }
}

}  // namespace opcliff
