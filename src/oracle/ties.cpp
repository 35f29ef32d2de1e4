// Indices among equal values, or among values that rounding may put in either order.

#include <algorithm>
#include <array>
#include <cmath>

#include "oracle/choice.h"
#include "oracle/traits.h"

namespace opcliff {
namespace {

/// How many of an index's equals are followed through the later steps.
constexpr size_t kMostEquals = 12;
/// Looking for every index's equals takes this many steps at most.
constexpr int64_t kMostSearched = int64_t{1} << 26U;

/// A tensor seen as [outer, length, inner], so that an index along one axis finds its element.
struct Lanes {
  int64_t length = 1, inner = 1;
  int64_t position(int64_t lane, int64_t index) const {
    return (lane / inner * length + index) * inner + lane % inner;
  }
  int64_t lane_of(int64_t position) const {
    return position / (length * inner) * inner + position % inner;
  }
};

Lanes lanes_of(const Choice& choice, const Shape& shape) {
  const ops::Ties ties = choice.row().ties;
  if (shape.empty()) return {};
  const auto product_from = [&](int64_t axis) {
    return numel({shape.begin() + axis, shape.end()});
  };
  if (const int pooled = choice.row().pools.axes; pooled > 0)
    return {product_from(std::ssize(shape) - pooled), 1};
  const int64_t unnamed = ties == ops::Ties::argmax ? INT64_MAX : -1;
  int64_t axis =
      choice.integer(ties == ops::Ties::topk || ties == ops::Ties::kth ? 2 : 1, "dim", unnamed);
  if (axis == INT64_MAX) return {numel(shape), 1};
  if (axis < 0) axis += std::ssize(shape);
  return {shape.at(static_cast<size_t>(axis)), product_from(axis + 1)};
}

/// The values that a step chooses among, and what eager PyTorch chose.
class Candidates {
 public:
  Candidates(const Choice& choice, const Ref& operand, Tensor input, Tensor chosen)
      : choice_(choice),
        input_(std::move(input)),
        chosen_(std::move(chosen)),
        reach_(choice.dispute.meter.reach_of(choice.before({operand}), input_)),
        from_(lanes_of(choice, input_.shape())),
        to_{chosen_.numel() / (input_.numel() / from_.length), from_.inner},
        scans_(choice.row().ties == ops::Ties::scan),
        first_wins_(gives_first_index(choice.call) || choice.integer(SIZE_MAX, "stable", 0) != 0),
        slack_(choice.dispute.lineage.exact ? 0
                                            : kReach * epsilon(choice.dispute.lineage.precision)) {
    find_windows(operand);
  }

  const Tensor& chosen() const { return chosen_; }
  const Lanes& from() const { return from_; }
  const Lanes& to() const { return to_; }
  Scalar value(int64_t lane, int64_t index) const { return input_.at(from_.position(lane, index)); }

  /// Whether `index` may stand at `place` of the result, where eager PyTorch has `right`.
  bool allows(int64_t place, int64_t index, int64_t right) const {
    const int64_t lane = to_.lane_of(place);
    const int64_t end = scans_ ? place / to_.inner % to_.length + 1 : from_.length;
    if (index < 0 || index >= end || right < 0 || right >= from_.length) return false;
    if (index == right) return true;
    const double reach = reach_[static_cast<size_t>(from_.position(lane, index))] +
                         reach_[static_cast<size_t>(from_.position(lane, right))];
    const double gap = std::fabs(to_double(value(lane, index)) - to_double(value(lane, right)));
    const bool near = reach > 0 && gap <= reach;
    return (near || (!first_wins_ && is_same(value(lane, index), value(lane, right)))) &&
           is_in_window(place, index);
  }

  /// Whether the index at `place` of the result points at `found`.
  bool points_at(int64_t place, int64_t index, const Scalar& found) const {
    if (index < 0 || index >= from_.length) return false;
    const int64_t at = from_.position(to_.lane_of(place), index);
    const double gap = std::fabs(to_double(input_.at(at)) - to_double(found));
    const double reach = reach_[static_cast<size_t>(at)];
    return is_same(input_.at(at), found, slack_) || (reach > 0 && gap <= reach);
  }

  /// Whether rounding alone could have put any index there.
  bool is_blurred(int64_t lane) const {
    double least = HUGE_VAL;
    double most = -HUGE_VAL;
    double reach = HUGE_VAL;
    for (int64_t i = 0; i < from_.length; ++i) {
      least = std::fmin(least, to_double(value(lane, i)));
      most = std::fmax(most, to_double(value(lane, i)));
      reach = std::min(reach, reach_[static_cast<size_t>(from_.position(lane, i))]);
    }
    return from_.length > 2 && most - least < 2 * reach;
  }

 private:
  /// Pooling a coordinate, and its negative, gives the bounds of each window.
  void find_windows(const Ref& operand) {
    int64_t stride = 1;
    for (int64_t back = 1; back <= choice_.row().pools.axes; ++back) {
      const int64_t size =
          input_.shape().at(static_cast<size_t>(std::ssize(input_.shape()) - back));
      for (const int64_t sign : {1, -1}) {
        const Tensor coordinates(Dtype::float64, input_.shape());
        for (int64_t i = 0; i < input_.numel(); ++i) coordinates.set(i, sign * (i / stride % size));
        const auto pooled = choice_.results({{operand, coordinates}});
        if (pooled) bounds_.push_back({stride, size, sign, pooled->at(0)});
      }
      stride *= size;
    }
  }

  bool is_in_window(int64_t place, int64_t index) const {
    return std::ranges::all_of(bounds_, [&](const Bound& bound) {
      return bound.sign * (index / bound.stride % bound.size) <= to_integer(bound.most.at(place));
    });
  }

  struct Bound {
    int64_t stride, size, sign;
    Tensor most;
  };
  const Choice& choice_;
  Tensor input_, chosen_;
  std::vector<double> reach_;
  Lanes from_, to_;
  bool scans_, first_wins_;
  double slack_;
  std::vector<Bound> bounds_;
};

/// A lane's places, in the order of the values that `key` gives for them.
template <class Key>
std::vector<int64_t> in_order(const Lanes& lanes, int64_t lane, bool sorted, Key key) {
  std::vector<int64_t> places;
  for (int64_t i = 0; i < lanes.length; ++i) places.push_back(lanes.position(lane, i));
  if (!sorted) return places;
  std::ranges::sort(places, {}, [&](int64_t place) {
    const Scalar value = key(place);
    const double real = to_double(value);
    return std::tuple(std::isnan(real), std::isnan(real) ? 0 : real, to_integer(value));
  });
  return places;
}

/// For each index below `length`, whether several of these places hold it.
std::vector<bool> repeated_in(const Tensor& indices, const std::vector<int64_t>& places,
                              int64_t length) {
  std::vector<bool> seen(static_cast<size_t>(length));
  std::vector<bool> repeated(seen.size());
  for (const int64_t place : places) {
    const auto index = static_cast<size_t>(to_integer(indices.at(place)));
    if (index >= seen.size()) continue;
    repeated[index] = seen[index];
    seen[index] = true;
  }
  return repeated;
}

/// An index is right if it points at the reference's value, and is not used twice.
Nondeterminism check_indices(const Choice& choice, const Candidates& all, bool any_order) {
  const Tensor& got = choice.dispute.got;
  const ops::Ties ties = choice.row().ties;
  const bool distinct =
      ties == ops::Ties::topk || ties == ops::Ties::sort || ties == ops::Ties::argsort;
  const auto size = static_cast<size_t>(got.numel());
  Nondeterminism nondeterminism{
      std::vector<bool>(size), std::vector<bool>(size),
      choice.why("chooses among values that are all within rounding of each other")};
  for (int64_t lane = 0; lane < got.numel() / all.to().length; ++lane) {
    const auto places = [&](const Tensor& indices) {
      return in_order(all.to(), lane, any_order, [&](int64_t place) {
        const int64_t index = to_integer(indices.at(place));
        return all.value(lane, std::clamp<int64_t>(index, 0, all.from().length - 1));
      });
    };
    const std::vector<int64_t> mine = places(got);
    const std::vector<int64_t> theirs = places(all.chosen());
    std::vector<bool>& flags = all.is_blurred(lane) ? nondeterminism.open : nondeterminism.right;
    const std::vector<bool> repeated =
        distinct ? repeated_in(got, mine, all.from().length) : std::vector<bool>();
    for (size_t i = 0; i < mine.size(); ++i) {
      const int64_t index = to_integer(got.at(mine[i]));
      flags[static_cast<size_t>(mine[i])] =
          all.allows(mine[i], index, to_integer(all.chosen().at(theirs[i]))) &&
          (!distinct || !repeated[static_cast<size_t>(index)]);
    }
  }
  return nondeterminism;
}

/// Each lane must hold the expected values, in any order.
Nondeterminism check_unordered(const Dispute& dispute, const Lanes& lanes) {
  const double rtol = dispute.lineage.exact ? 0 : kReach * epsilon(dispute.lineage.precision);
  Nondeterminism nondeterminism{std::vector<bool>(static_cast<size_t>(dispute.got.numel()))};
  for (int64_t lane = 0; lane < dispute.got.numel() / lanes.length; ++lane) {
    const auto places = [&](const Tensor& values) {
      return in_order(lanes, lane, true, [&](int64_t place) { return values.at(place); });
    };
    const std::vector<int64_t> mine = places(dispute.got);
    const bool equal = std::ranges::equal(mine, places(dispute.expected()), [&](auto a, auto b) {
      return is_same(dispute.got.at(a), dispute.expected().at(b), rtol);
    });
    for (const int64_t place : mine) nondeterminism.right[static_cast<size_t>(place)] = equal;
  }
  return nondeterminism;
}

/// Puts each index's equals in its place, one after another.
Nondeterminism follow_indices(const Choice& choice, const Candidates& all, int result) {
  const std::string_view because = "may break ties either way";
  const Tensor& chosen = all.chosen();
  if (chosen.numel() > kMostSearched / all.from().length) return choice.all_open(because);
  std::vector<Tensor> others;
  for (int64_t place = 0; place < chosen.numel(); ++place) {
    const int64_t right = to_integer(chosen.at(place));
    std::vector<int64_t> equals;
    for (int64_t ahead = 1; ahead < all.from().length; ++ahead) {
      const int64_t index = (right + ahead) % all.from().length;
      if (all.allows(place, index, right)) equals.push_back(index);
    }
    const size_t tried = std::min(equals.size(), kMostEquals);
    for (size_t turn = 0; turn < tried; ++turn) {
      if (turn == others.size()) others.push_back(copy_of(chosen));
      others[turn].set(place, equals[(turn + 1) * equals.size() / tried - 1]);
    }
  }
  // One at a time, an equal may repeat another index of a sort; so it proves nothing to match one.
  return choice.follow(result, others, all.to().length == 1, because);
}

/// Each lane turned by one place, and then by more.
Nondeterminism follow_orders(const Choice& choice, const std::vector<Tensor>& results,
                             const Lanes& lanes) {
  Nondeterminism nondeterminism;
  for (const int result : {0, 1}) {
    const Tensor& value = results.at(static_cast<size_t>(result));
    const int64_t turns = std::min<int64_t>(lanes.length - 1, kMostEquals);
    std::vector<Tensor> others;
    for (int64_t turn = 1; turn <= turns && choice.uses(result); ++turn) {
      const Tensor& other = others.emplace_back(copy_of(value));
      for (int64_t place = 0; place < value.numel(); ++place) {
        const int64_t index = place / lanes.inner + turn * (lanes.length - 1) / turns;
        other.set(place, value.at(lanes.position(lanes.lane_of(place), index % lanes.length)));
      }
    }
    nondeterminism.merge(choice.follow(result, others, false, "gives its results in any order"));
  }
  return nondeterminism;
}

/// Any of a lane's most frequent values is its mode. NaNs may count together, or each alone.
std::vector<int64_t> modes_of(const Candidates& all, int64_t lane) {
  using Value = std::tuple<bool, double, int64_t>;
  std::map<Value, std::vector<int64_t>> indices;
  size_t most = 1;
  for (int64_t i = 0; i < all.from().length; ++i) {
    const Scalar each = all.value(lane, i);
    const bool nan = std::isnan(to_double(each));
    auto& alike =
        indices[nan ? Value(true, 0, 0) : Value(false, to_double(each), to_integer(each))];
    alike.push_back(i);
    if (!nan) most = std::max(most, alike.size());
  }
  std::vector<int64_t> modes;
  for (const auto& [value, alike] : indices) {
    if (alike.size() >= most) modes.insert(modes.end(), alike.begin(), alike.end());
  }
  return modes;
}

Nondeterminism allow_modes(const Choice& choice, const Candidates& all,
                           const std::vector<Tensor>& results) {
  const Tensor& got = choice.dispute.got;
  std::array<std::vector<Tensor>, 2> others;
  Nondeterminism nondeterminism;
  for (int64_t lane = 0; lane < all.chosen().numel(); ++lane) {
    const std::vector<int64_t> modes = modes_of(all, lane);
    if (choice.direct) {
      nondeterminism.right.push_back(std::ranges::any_of(modes, [&](int64_t index) {
        return is_same(got.at(lane), choice.is_output(1) ? Scalar(index) : all.value(lane, index));
      }));
      continue;
    }
    const size_t tried = std::min(modes.size(), kMostEquals);
    for (size_t turn = 0; turn < tried; ++turn) {
      const int64_t index = modes[tried == 1 ? 0 : turn * (modes.size() - 1) / (tried - 1)];
      for (const size_t result : {0U, 1U}) {
        if (turn == others[result].size()) others[result].push_back(copy_of(results[result]));
        others[result][turn].set(lane, result == 1 ? Scalar(index) : all.value(lane, index));
      }
    }
  }
  for (const int result : {0, 1}) {
    if (choice.direct || !choice.uses(result)) continue;
    nondeterminism.merge(choice.follow(result, others.at(static_cast<size_t>(result)), true,
                                       "may pick any of the most frequent values"));
  }
  return nondeterminism;
}

/// Where values and indices are both free, each may be right alone and the pair still be wrong.
Nondeterminism paired(Nondeterminism nondeterminism, const Choice& choice, const Candidates& all) {
  const Tensor* values = choice.got_for(0);
  const Tensor* indices = choice.got_for(1);
  nondeterminism.open.resize(nondeterminism.right.size());
  if (values != nullptr && indices != nullptr) {
    for (int64_t place = 0; place < std::ssize(nondeterminism.right); ++place) {
      if (!all.points_at(place, to_integer(indices->at(place)), values->at(place)))
        nondeterminism.right[static_cast<size_t>(place)] = false;
    }
  } else if (choice.is_read(values == nullptr ? 0 : 1)) {
    for (size_t i = 0; i < nondeterminism.right.size(); ++i)
      nondeterminism.open[i] = nondeterminism.open[i] || nondeterminism.right[i];
    nondeterminism.right.clear();
    nondeterminism.why =
        choice.why("has several right results, and later steps hide the other half of this one");
  }
  return nondeterminism;
}

}  // namespace

Nondeterminism allow_ties(const Choice& choice) {
  const ops::Ties ties = choice.row().ties;
  const std::vector<Ref> operands = refs_of(choice.step);
  const int indices = ties == ops::Ties::argmax || ties == ops::Ties::argsort ? 0 : 1;
  const bool any_order = ties == ops::Ties::topk && choice.integer(4, "sorted", 1) == 0;
  const auto& types = choice.dispute.eager.steps.at(choice.step.name).results;
  if (operands.empty() || std::ssize(types) <= indices || choice.dispute.got.numel() == 0)
    return {};
  if (!any_order && ties != ops::Ties::mode && !choice.uses(indices)) return {};
  const auto recorded = choice.ask({operands[0]});
  const auto results = choice.results();
  if (!recorded || !results || recorded->at(0).numel() == 0 || results->at(0).numel() == 0)
    return {};
  const Candidates all(choice, operands[0], recorded->at(0),
                       results->at(static_cast<size_t>(indices)));
  if (ties == ops::Ties::mode) {
    const Nondeterminism modes = allow_modes(choice, all, *results);
    return choice.direct ? paired(modes, choice, all) : modes;
  }
  if (choice.direct) {
    const Nondeterminism alone = choice.is_output(indices)
                                     ? check_indices(choice, all, any_order)
                                     : check_unordered(choice.dispute, all.to());
    return any_order ? paired(alone, choice, all) : alone;
  }
  Nondeterminism nondeterminism =
      any_order ? follow_orders(choice, *results, all.to()) : Nondeterminism{};
  if (choice.uses(indices)) nondeterminism.merge(follow_indices(choice, all, indices));
  return nondeterminism;
}

}  // namespace opcliff
