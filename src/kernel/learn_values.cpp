// Finds which values a kernel's inputs may hold: recipes like the example's, and which are indices.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "graph/calls.h"
#include "kernel/learner.h"
#include "oracle/traits.h"
#include "space/value_kinds.h"
#include "support/error.h"
#include "tensor/range.h"

namespace opcliff {
namespace {

using Index = KernelSpace::Index;

/// A larger example is only traced.
constexpr int64_t kMostTriedBytes = 1 << 22;
constexpr double kElementsOfAnIndexProbe = 1 << 13;

bool may_be_an_index(const Input& input) {
  return input.spec.type.dtype == Dtype::int32 || input.spec.type.dtype == Dtype::int64;
}

std::optional<Index> as_offsets(const Case& example, const Input& input, const Tensor& given) {
  const std::vector<double> values = parts_as_doubles(given);
  if (!may_be_an_index(input) || given.shape().size() != 1 || values.size() < 2 || values[0] != 0 ||
      values.back() < 3 || !std::ranges::is_sorted(values))
    return std::nullopt;
  const int64_t least = std::ranges::adjacent_find(values) == values.end() ? 1 : 0;
  for (const Input& other : example.inputs) {
    const Shape& shape = other.spec.type.shape;
    const auto axis = std::ranges::find(shape, static_cast<int64_t>(values.back()));
    if (other.name != input.name && axis != shape.end())
      return Index{input.name,
                   Index::Role::offsets,
                   {other.name, static_cast<int>(axis - shape.end())},
                   least};
  }
  return std::nullopt;
}

TensorSpec recipe_like(const KernelSpace& space, const Input& input, const Tensor& given,
                       bool is_written) {
  TensorSpec spec = input.spec;
  spec.fill = fill_like(given);
  const auto [low, high] = range_of({given.type(), Given{given}});
  // The kernel may count on the zeros of a tensor that it adds to.
  if (is_written && low == high) spec.fill = Full{given.at(0)};
  if (auto* range = std::get_if<RandInt>(&spec.fill); range != nullptr && sentinel_in(given))
    range->low = 0;
  Case trial = space.example;
  find_input(trial, input.name)->spec = spec;
  const auto is_met = [&](const Assumption& each) {
    return each.subject != Assumption::Subject::value || each.holds(trial);
  };
  if (!std::ranges::all_of(space.assumptions, is_met) && is_inexact(given.dtype()))
    spec.fill = low < high ? Fill(Uniform{low, high}) : Fill(Full{low});
  return spec;
}

bool is_pinned(const KernelSpace& space, const std::string& input) {
  return std::ranges::any_of(space.assumptions, [&](const Assumption& each) {
    return each.of.input == input && each.subject == Assumption::Subject::values &&
           each.test == Assumption::Test::among && each.operands == Args{std::string("example")};
  });
}

/// What the reference's results show of an integer input whose values reach the length of an axis.
std::optional<Index::Role> role_at(const Learner& learner, Case c, const std::string& input,
                                   const Axis& bound) {
  const auto results_with = [&](int64_t beyond) -> std::optional<std::string> {
    find_input(c, input)->spec.fill = Full{*length_of(c, bound) + beyond};
    const auto eager = learner.values(c);
    if (!eager) return std::nullopt;
    std::string bytes;
    for (const Tensor& output : eager->outputs) bytes += output.bytes();
    return bytes;
  };
  const auto inside = results_with(-1);
  if (!inside) return std::nullopt;
  const auto at_end = results_with(0);
  if (!at_end) return Index::Role::index;
  const auto outside = results_with(1);
  // A mask made from lengths takes any, and stops changing.
  if (!outside || (outside == at_end && inside != at_end)) return Index::Role::length;
  return std::nullopt;
}

std::optional<Index> as_index(const Learner& learner, const KernelForm& form, const Case& probe,
                              const Input& input) {
  const auto [low, high] = range_of(input.spec);
  for (size_t i = 0; i < form.dimensions.size(); ++i) {
    const Axis& bound = form.dimensions[i].leader();
    if (high > static_cast<double>(*length_of(form.base, bound))) continue;
    // At two lengths, as another axis may have either.
    std::set<std::optional<Index::Role>> roles;
    for (const int64_t times : {2, 4}) {
      Shape sizes = form.sizes_in(probe);
      sizes[i] *= times;
      roles.insert(role_at(learner, learner.space.resized(form, probe, sizes), input.name, bound));
    }
    if (roles.size() > 1 || !*roles.begin()) continue;
    const Index::Role role = **roles.begin();
    return Index{input.name, role, bound, role == Index::Role::length && low > 0 ? 1 : 0};
  }
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> sentinel_in(const Tensor& given) {
  if (!is_integer(given.dtype())) return std::nullopt;
  std::set<double> negatives;
  bool has_others = false;
  for (const double each : parts_as_doubles(given)) {
    if (each < 0) negatives.insert(each);
    has_others = has_others || each >= 0;
  }
  if (negatives.size() != 1 || !has_others) return std::nullopt;
  return static_cast<int64_t>(*negatives.begin());
}

Case learn_recipes(Learner& learner) {
  KernelSpace& space = learner.space;
  std::map<std::string, Tensor> given;
  for (Input& input : space.example.inputs) {
    const Tensor values = std::get<Given>(input.spec.fill).values;
    given.emplace(input.name, values);
    if (values.type() == input.spec.type) continue;
    if (is_pinned(space, input.name))
      throw Error(fmt::format("{} is too large to keep the example's values", input.name));
    input.spec = recipe_like(space, input, values, false);
  }
  const bool is_small = input_bytes(space.example) <= kMostTriedBytes;
  const auto own = is_small ? learner.values(space.example) : learner.trace(space.example);
  if (!own)
    throw Error("opcliff cannot run the reference on the example inputs: " +
                headline(learner.run({space.example})[0]));
  Case base = space.example;
  base.id = "base";
  if (base.backward) base.backward->upstream = Upstream::contiguous;
  for (Input& input : base.inputs) {
    const Tensor& values = given.at(input.name);
    if (auto offsets =
            is_pinned(space, input.name) ? std::nullopt : as_offsets(base, input, values)) {
      space.indices.push_back(std::move(*offsets));
      continue;
    }
    const TensorSpec before = input.spec;
    input.spec =
        recipe_like(space, input, values, std::ranges::count(own->mutated, input.name) > 0);
    // Values with a structure, such as those of a positive definite matrix, cannot be drawn.
    const auto drawn = is_small ? learner.values(base) : own;
    if (!is_pinned(space, input.name) && drawn &&
        (std::ranges::all_of(drawn->outputs, all_finite) ||
         !std::ranges::all_of(own->outputs, all_finite)))
      continue;
    input.spec = before;
    space.fixed.insert(input.name);
  }
  return base;
}

void learn_indices(Learner& learner, const KernelForm& form) {
  KernelSpace& space = learner.space;
  std::vector<const Input*> open;
  Case probe = forward_only(form.base);
  for (const Input& input : form.base.inputs) {
    if (!may_be_an_index(input) || !std::holds_alternative<RandInt>(input.spec.fill)) continue;
    open.push_back(&input);
    find_input(probe, input.name)->spec.fill =
        Full{int64_t{std::get<RandInt>(input.spec.fill).low > 0 ? 1 : 0}};
  }
  if (open.empty()) return;
  probe = space.resized(form, probe, sizes_within(space, form, kElementsOfAnIndexProbe));
  const auto trace = learner.trace(probe);
  // Of several writes to one place, any may win.
  const bool scatters =
      trace && std::ranges::any_of(trace->steps.begin()->second.calls, [](const Call& call) {
        return freedom_of(call) == Freedom::overwrites;
      });
  std::vector<Index> found;
  for (const Input* input : open) {
    auto index = as_index(learner, form, probe, *input);
    if (!index) continue;
    const auto* given = std::get_if<Given>(&find_input(space.example, input->name)->spec.fill);
    const std::vector<double> values =
        given != nullptr ? parts_as_doubles(given->values) : std::vector<double>();
    if (scatters && index->role == Index::Role::index && !values.empty() &&
        std::set(values.begin(), values.end()).size() == values.size())
      index->role = Index::Role::distinct;
    found.push_back(std::move(*index));
  }
  space.indices.insert(space.indices.end(), found.begin(), found.end());
}

}  // namespace opcliff
