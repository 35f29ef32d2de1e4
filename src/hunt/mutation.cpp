#include "hunt/mutation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/edit.h"
#include "graph/libraries.h"
#include "graph/values.h"
#include "graph/wire.h"

namespace opcliff {
namespace {

struct MutationKind {
  const char* name;
  changes::Changes (*list)(const changes::Traced&);
  /// Most patterns have conditions on axes, shapes and settings.
  int weight = 1;
  int weight_when_exploring = 0;
};

constexpr MutationKind kMutationKinds[] = {
    {"axis", changes::another_axis, 6},
    {"backwards", changes::from_the_other_end, 3},
    {"order", changes::another_order, 3},
    {"list", changes::another_list, 4},
    {"broadcast", changes::broadcast_operand, 6},
    {"setting", changes::another_setting, 6},
    {"number", changes::another_number, 3},
    {"window", changes::another_window, 4},
    {"throughout", changes::same_change_throughout, 5},
    {"tensor", changes::number_or_tensor, 2, 1},
    {"optional", changes::optional_operand, 2},
    {"swapped", changes::swapped_operands, 3},
    {"rewired", changes::rewired, 2},
    {"constant", changes::constant_operand, 2, 2},
    {"equal", changes::equal_axes},
    {"size", changes::another_size, 2},
    {"rank", changes::another_rank, 2},
    {"permuted", changes::permuted_input},
    {"dtype", changes::another_dtype, 3},
    {"values", changes::other_values, 3},
    {"counterpart", changes::counterpart, 3, 1},
    {"respelled", changes::respelled, 2, 2},
    {"lowered", changes::lowered, 4, 2},
    {"consumer", changes::second_consumer, 4},
    {"used", changes::result_used, 2},
    {"filled", changes::filled_operand, 1, 1},
    {"cast", changes::cast_between},
    {"between", changes::step_between, 4, 1},
    {"added", changes::added_step, 2, 12},
    {"wanted", changes::wanted_step, 0, 60},
    {"afresh", changes::drawn_afresh, 10, 8},
    {"doubled", changes::doubled, 2},
    {"alike", changes::alike_weight},
    {"dropped", changes::dropped_step, 1, 2},
    {"mirrored", changes::mirrored_step, 1, 1},
    {"twin", changes::twin_step, 1, 1},
    {"repeated", changes::repeated_step, 1, 1},
    {"unshared", changes::unshared_step, 2},
    {"sibling", changes::sibling_result},
    {"write", changes::write_between, 3},
    {"in_place", changes::step_in_place},
    {"viewed", changes::viewed_operand, 2},
};

/// No element of the value is further from 0 than this. It is known only of an input, of a tensor
/// that is filled with a number, and of their casts.
double bound_of(const changes::Traced& t, const Ref& value) {
  constexpr double kOrdinary = 100;
  const Input* input = find_input(t.c, value.name);
  if (input == nullptr) {
    const Step& step = *find_step(t.c, value.name);
    const std::string_view op = base_name(step.op);
    if (op != "to" && op != "_to_copy") return op == "full_like" ? kOrdinary : HUGE_VAL;
    const double bound = bound_of(t, refs_of(step)[0]);
    return bound > kOrdinary && item_size(t.type(value)->dtype) < 4 ? HUGE_VAL : bound;
  }
  const Fill& fill = input->spec.fill;
  if (const auto* whole = std::get_if<RandInt>(&fill); whole && input->spec.sprinkle.empty())
    return static_cast<double>(std::max(-whole->low, whole->high));
  const auto* normal = std::get_if<Normal>(&fill);
  if (!extreme_classes(*input).empty() || (normal != nullptr && normal->mean != 0)) return HUGE_VAL;
  const auto* uniform = std::get_if<Uniform>(&fill);
  return uniform != nullptr ? std::max(-uniform->low, uniform->high) : kOrdinary;
}

}  // namespace

bool can_be_mutated(const Case& c) {
  return !c.steps.empty() && std::ranges::none_of(c.steps, [](const Step& step) {
    return writes_in_place(step) || is_of_quantisation(step.op);
  });
}

bool has_defined_casts(const Case& c, const Evaluation& shapes) {
  const changes::Traced traced{c, shapes};
  for (size_t i = 0; i < c.steps.size(); ++i) {
    const TensorType* from = traced.operand(i);
    bool defined = true;
    walk(c.steps[i], [&](const Arg& arg) {
      const auto* to = arg.get<Dtype>();
      if (to == nullptr || !is_integer(*to) || from == nullptr || !is_inexact(from->dtype)) return;
      // Rounding to a float may raise a value a little.
      defined = lowest_integer(*to) < 0 && 1.01 * bound_of(traced, refs_of(c.steps[i])[0]) <
                                               static_cast<double>(highest_integer(*to));
    });
    if (!defined) return false;
  }
  return true;
}

std::optional<Case> Mutations::next(const Case& c, Random& random) {
  const std::string own = content_hash(c);
  while (!left.empty()) {
    std::swap(left[random.bits() % left.size()], left.back());
    Case changed = c;
    left.back()(changed, random);
    left.pop_back();
    changed = pruned(std::move(changed));
    if (changed.steps.empty() || content_hash(changed) == own) continue;
    changed.id += "+" + kind;
    return changed;
  }
  return std::nullopt;
}

std::vector<Turn> every_mutation(const Case& c, const Evaluation& shapes, Random& random) {
  std::multimap<double, Turn> order;
  for (size_t kind = 0; kind < std::size(kMutationKinds); ++kind) {
    const int weight = kMutationKinds[kind].weight;
    std::vector<size_t> left(weight > 0 ? kMutationKinds[kind].list({c, shapes}).size() : 0);
    std::iota(left.begin(), left.end(), 0);
    const double first = random.unit();
    for (int place = 0; !left.empty(); left.pop_back(), ++place) {
      std::swap(left[random.bits() % left.size()], left.back());
      order.emplace((first + place) / weight, Turn{kind, left.back()});
    }
  }
  std::vector<Turn> turns;
  for (const auto& [place, turn] : order) turns.push_back(turn);
  return turns;
}

Mutations mutation_at(const Case& c, const Evaluation& shapes, Turn turn) {
  const MutationKind& kind = kMutationKinds[turn.kind];
  changes::Changes all = kind.list({c, shapes});
  if (all.empty()) return {};
  return {kind.name, {std::move(all[turn.change % all.size()])}};
}

Mutations mutations_of(const Case& c, const Evaluation& shapes, Random& random,
                       const Leaning& leaning) {
  std::vector<const MutationKind*> kinds;
  for (const MutationKind& kind : kMutationKinds) {
    const int weight = leaning.explores ? kind.weight_when_exploring : kind.weight;
    kinds.insert(kinds.end(), static_cast<size_t>(weight), &kind);
  }
  for (std::optional<size_t> turn = leaning.turn; !kinds.empty(); turn.reset()) {
    // A prime stride meets each place once, and spreads a kind's turns out.
    constexpr size_t kStride = 997;
    const MutationKind* kind = turn ? kinds[*turn * kStride % kinds.size()] : random.pick(kinds);
    if (changes::Changes all = kind->list({c, shapes, leaning.looked_for, leaning.keeps_sizes});
        !all.empty())
      return {kind->name, std::move(all)};
    std::erase(kinds, kind);
  }
  return {};
}

}  // namespace opcliff
