#include "oracle/freedom.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "oracle/choice.h"
#include "oracle/sampling.h"
#include "oracle/scan.h"
#include "oracle/traits.h"
#include "support/text.h"

namespace opcliff {
namespace {

bool same(const Scalar& a, const Scalar& b, double rtol = 0) {
  if (!std::holds_alternative<double>(a)) return a == b;
  return is_close(to_double(a), to_double(b), {rtol, 0});
}

/// A tensor seen as [outer, length, inner], so that an index along one axis finds its element.
struct Lanes {
  int64_t length = 1, inner = 1;
  int64_t position(int64_t lane, int64_t index) const {
    return (lane / inner * length + index) * inner + lane % inner;
  }
};

Lanes lanes_of(const Choice& choice, const Shape& shape) {
  const std::string_view base = base_name(choice.call.op);
  if (shape.empty()) return {};
  const auto product_from = [&](int64_t axis) {
    return numel({shape.begin() + axis, shape.end()});
  };
  if (contains(base, "pool")) {
    const int64_t spatial = base[base.find("pool") + 4] - '0';
    return {product_from(std::ssize(shape) - spatial), 1};
  }
  int64_t axis = choice.integer(base == "topk" || base == "kthvalue" ? 2 : 1, "dim", -1);
  if (axis < 0) axis += std::ssize(shape);
  return {shape.at(static_cast<size_t>(axis)), product_from(axis + 1)};
}

bool has_ties(const Tensor& input, const Lanes& lanes) {
  for (int64_t lane = 0; lane < input.numel() / lanes.length; ++lane) {
    std::set<std::string_view> seen;
    const auto size = static_cast<size_t>(item_size(input.dtype()));
    for (int64_t i = 0; i < lanes.length; ++i) {
      const auto at = static_cast<size_t>(lanes.position(lane, i));
      if (!seen.insert(input.bytes().substr(at * size, size)).second) return true;
    }
  }
  return false;
}

/// Whether each lane holds the expected values, in any order.
std::vector<bool> same_in_any_order(const Tensor& got, const Tensor& expected, const Lanes& lanes,
                                    double rtol) {
  std::vector<bool> valid(static_cast<size_t>(got.numel()));
  for (int64_t lane = 0; lane < got.numel() / lanes.length; ++lane) {
    const auto sorted = [&](const Tensor& tensor) {
      std::vector<Scalar> values;
      for (int64_t i = 0; i < lanes.length; ++i)
        values.push_back(tensor.at(lanes.position(lane, i)));
      std::ranges::sort(values, {}, [](const Scalar& value) {
        const double real = to_double(value);
        return std::tuple(std::isnan(real), std::isnan(real) ? 0 : real, to_integer(value));
      });
      return values;
    };
    const bool equal = std::ranges::equal(sorted(got), sorted(expected),
                                          [&](auto& a, auto& b) { return same(a, b, rtol); });
    for (int64_t i = 0; i < lanes.length; ++i) {
      valid[static_cast<size_t>(lanes.position(lane, i))] = equal;
    }
  }
  return valid;
}

/// An index is right if it points at the same value as the reference's, and is not used twice.
Leeway check_indices(const Choice& choice, const Tensor& input, bool ordered, double rtol) {
  const std::string_view base = base_name(choice.call.op);
  const Tensor& got = choice.dispute.got;
  const Tensor& expected = choice.dispute.eager.outputs[choice.dispute.output];
  const Lanes from = lanes_of(choice, input.shape());
  const Lanes to{got.numel() / (input.numel() / from.length), from.inner};
  const bool distinct = base == "topk" || contains(base, "sort");
  Tensor picked(input.dtype(), got.shape());
  Tensor wanted(input.dtype(), got.shape());
  std::vector<bool> usable(static_cast<size_t>(got.numel()));
  for (int64_t lane = 0; lane < got.numel() / to.length; ++lane) {
    std::set<int64_t> used;
    for (int64_t i = 0; i < to.length; ++i) {
      const int64_t at = to.position(lane, i);
      const int64_t index = to_integer(got.at(at));
      const int64_t right = to_integer(expected.at(at));
      const int64_t end = base.starts_with("cum") ? i + 1 : from.length;
      if (index < 0 || index >= end || right < 0 || right >= from.length) continue;
      usable[static_cast<size_t>(at)] = used.insert(index).second || !distinct;
      picked.set(at, input.at(from.position(lane, index)));
      wanted.set(at, input.at(from.position(lane, right)));
    }
  }
  std::vector<bool> valid = ordered ? usable : same_in_any_order(picked, wanted, to, rtol);
  for (size_t i = 0; i < valid.size(); ++i) {
    const auto at = static_cast<int64_t>(i);
    valid[i] = valid[i] && usable[i] && (!ordered || same(picked.at(at), wanted.at(at), rtol));
  }
  return {valid};
}

/// Whether anything reads the step's indices, as opposed to its values.
bool indices_are_used(const Choice& choice) {
  const bool only_indices = base_name(choice.call.op) == "argsort";
  return std::ranges::any_of(choice.dispute.lineage.steps, [&](const Step* later) {
    return std::ranges::any_of(refs_of(*later), [&](const Ref& ref) {
      return ref.name == choice.step.name && (only_indices || ref.index != 0);
    });
  });
}

/// Any of a lane's most frequent values is its mode. NaNs may count together, or each alone.
Leeway allow_modes(const Choice& choice, const Tensor& input, const Lanes& lanes) {
  using Value = std::tuple<bool, double, int64_t>;
  const auto value_of = [](const Scalar& each) {
    return std::isnan(to_double(each)) ? Value(true, 0, 0)
                                       : Value(false, to_double(each), to_integer(each));
  };
  const Tensor& got = choice.dispute.got;
  const bool indices = choice.dispute.eager.sources[choice.dispute.output].index == 1;
  Leeway leeway;
  for (int64_t lane = 0; lane < input.numel() / lanes.length; ++lane) {
    std::map<Value, int64_t> counts;
    int64_t most = 1;
    for (int64_t i = 0; i < lanes.length; ++i) {
      const Value value = value_of(input.at(lanes.position(lane, i)));
      const int64_t count = ++counts[value];
      if (!std::get<0>(value)) most = std::max(most, count);
    }
    std::erase_if(counts, [&](const auto& entry) { return entry.second < most; });
    if (!choice.direct) {
      if (counts.size() > 1) return choice.unknowable("may pick any of the most frequent values");
      continue;
    }
    const int64_t index = to_integer(got.at(lane));
    const bool in_range = !indices || (index >= 0 && index < lanes.length);
    leeway.valid.push_back(
        in_range &&
        counts.contains(value_of(indices ? input.at(lanes.position(lane, index)) : got.at(lane))));
  }
  return leeway;
}

Leeway allow_ties(const Choice& choice) {
  const std::string_view base = base_name(choice.call.op);
  const std::vector<Ref> operands = refs_of(choice.step);
  const bool stable = choice.integer(SIZE_MAX, "stable", 0) != 0;
  const bool ordered = base != "topk" || choice.integer(4, "sorted", 1) != 0;
  if (stable || operands.empty() || (choice.call.results.size() < 2 && base != "argsort"))
    return {};
  const auto recorded = choice.ask({operands[0]});
  if (!recorded || recorded->at(0).numel() == 0 || choice.dispute.got.numel() == 0) return {};
  const Shape& shape = choice.call.operands.at(0).shape;
  const Tensor input =
      recorded->at(0).numel() == numel(shape) ? recorded->at(0).reshaped(shape) : recorded->at(0);
  const Lanes lanes = lanes_of(choice, input.shape());
  if (base == "mode") {
    Leeway leeway = allow_modes(choice, input, lanes);
    if (choice.direct || !leeway.unknowable.empty()) return leeway;
  }
  if (!choice.direct) {
    if (!ordered) return choice.unknowable("gives its results in any order");
    const bool tied = indices_are_used(choice) && has_ties(input, lanes);
    return tied ? choice.unknowable("may break ties either way") : Leeway{};
  }
  const Dispute& dispute = choice.dispute;
  const double rtol = dispute.lineage.exact ? 0 : 8 * epsilon(dispute.lineage.precision);
  if (base == "argsort" || dispute.eager.sources[dispute.output].index == 1) {
    return check_indices(choice, input, ordered, rtol);
  }
  if (ordered) return {};
  const Lanes result{dispute.got.numel() / (input.numel() / lanes.length), lanes.inner};
  return {same_in_any_order(dispute.got, dispute.eager.outputs[dispute.output], result, rtol)};
}

/// Steps that give, for each value written, its place (`_to`) and the value (`_from`). They read
/// with the operator that is the write's inverse, from a tensor of positions.
std::vector<Step> trace_writes(const Choice& choice) {
  const std::string_view base = base_name(choice.call.op);
  const Args& args = choice.step.args;
  const TensorType& self = choice.call.operands.at(0);
  std::vector<Step> steps = {
      {"_flat", "aten::arange.default", {numel(self.shape)}},
      {"_places", "aten::view.default", {Ref{"_flat"}, int_list(self.shape)}}};
  const Ref places{"_places"};
  if (base.starts_with("scatter") && args.size() == 4 && choice.call.operands.size() == 3 &&
      find_kwarg(choice.step.kwargs, "reduce") == nullptr) {
    steps.push_back({"_to", "aten::gather.default", {places, args[1], args[2]}});
    steps.push_back({"_from", "aten::alias.default", {args[3]}});
    const Shape& shape = choice.call.operands[1].shape;
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      steps.push_back({"_from",
                       "aten::narrow.default",
                       {Ref{"_from"}, axis, int64_t{0}, shape[static_cast<size_t>(axis)]}});
    }
    return steps;
  }
  if (base.starts_with("index_copy") && args.size() == 4) {
    steps.push_back({"_to", "aten::index_select.default", {places, args[1], args[2]}});
    steps.push_back({"_from", "aten::alias.default", {args[3]}});
    return steps;
  }
  if (args.size() < 3 || choice.integer(3, "accumulate", 0) != 0) return {};
  if (base.starts_with("put")) {
    steps.push_back({"_to", "aten::take.default", {places, args[1]}});
    steps.push_back({"_from", "aten::alias.default", {args[2]}});
  } else if (contains(base, "index_put")) {
    steps.push_back({"_to", "aten::index.Tensor", {places, args[1]}});
    steps.push_back({"_from", "aten::expand_as.default", {args[2], Ref{"_to"}}});
  } else {
    return {};
  }
  return steps;
}

Leeway allow_overwrites(const Choice& choice) {
  std::vector<Step> steps = trace_writes(choice);
  if (steps.empty()) return {};
  const auto writes = choice.ask({{"_to"}, {"_from"}}, std::move(steps));
  if (!writes) return {};
  std::multimap<int64_t, Scalar> candidates;
  for (int64_t i = 0; i < writes->at(0).numel(); ++i) {
    candidates.emplace(to_integer(writes->at(0).at(i)), writes->at(1).at(i));
  }
  const Dispute& dispute = choice.dispute;
  const double rtol = dispute.lineage.exact ? 0 : 8 * epsilon(dispute.lineage.precision);
  std::vector<bool> valid(static_cast<size_t>(dispute.got.numel()));
  for (const auto& [place, value] : candidates) {
    if (!choice.direct) {
      if (same(candidates.lower_bound(place)->second, value)) continue;
      return choice.unknowable("writes different values to one place, and any may win");
    }
    if (same(dispute.got.at(place), value, rtol)) valid[static_cast<size_t>(place)] = true;
  }
  return {valid};
}

Leeway allow_casts(const Choice& choice) {
  const std::vector<Ref> operands = refs_of(choice.step);
  const bool copies = base_name(choice.call.op).starts_with("copy");
  const auto recorded = choice.ask({copies ? operands.back() : operands.front()});
  if (!recorded) return {};
  const Tensor& source = recorded->at(0);
  const Dtype to = choice.call.results.at(0).dtype;
  std::vector<bool> undefined(static_cast<size_t>(source.numel()));
  for (size_t i = 0; i < undefined.size(); ++i) {
    const double whole = std::trunc(to_double(source.at(static_cast<int64_t>(i))));
    undefined[i] = !(whole >= static_cast<double>(lowest_integer(to)) &&
                     whole < static_cast<double>(highest_integer(to)) + 1);
  }
  if (choice.direct && source.shape() == choice.dispute.got.shape()) return {undefined};
  if (std::ranges::count(undefined, true) == 0) return {};
  return choice.unknowable(fmt::format("casts a value that {} cannot hold", name(to)));
}

/// Fills the new memory in two ways; what then differs was never written.
Leeway allow_uninitialised(const Choice& choice) {
  const auto run_with = [&](int64_t value) {
    Case variant = choice.dispute.c;
    const auto next = variant.steps.begin() + (&choice.step - choice.dispute.c.steps.data()) + 1;
    variant.steps.insert(next, {"_filled", "aten::fill_.Scalar", {Ref{choice.step.name}, value}});
    return choice.reference.eager(variant);
  };
  const auto zeros = run_with(0);
  const auto sevens = run_with(7);
  const size_t output = choice.dispute.output;
  if (!zeros || !sevens || zeros->at(output).shape() != choice.dispute.got.shape() ||
      sevens->at(output).shape() != choice.dispute.got.shape()) {
    return choice.unknowable("leaves memory unwritten");
  }
  std::vector<bool> unwritten(static_cast<size_t>(choice.dispute.got.numel()));
  for (size_t i = 0; i < unwritten.size(); ++i) {
    const auto at = static_cast<int64_t>(i);
    unwritten[i] = !same(zeros->at(output).at(at), sevens->at(output).at(at));
  }
  return {unwritten};
}

/// A layer that is one pooling of its input, with at most an axis added before and dropped after.
bool is_pooling_layer(const Choice& choice) {
  const auto& calls = choice.dispute.eager.steps.at(choice.step.name).calls;
  return contains(choice.call.op, "pool") && std::ranges::all_of(calls, [&](const Call& call) {
           return &call == &choice.call || contains(call.op, "squeeze");
         });
}

Leeway allow(const Choice& choice) {
  const Freedom freedom = freedom_of(choice.call);
  if (freedom == Freedom::none) return {};
  if (freedom == Freedom::random) return check_random(choice.dispute, choice.reference);
  if (freedom == Freedom::basis) {
    // Only the vectors are free: singular values and a Hermitian matrix's eigenvalues are not.
    const std::string_view base = base_name(choice.call.op);
    const int index = choice.dispute.eager.sources[choice.dispute.output].index;
    const bool values =
        (contains(base, "svd") && index == 1) || (contains(base, "eigh") && index == 0);
    return choice.direct && values ? Leeway{} : choice.unknowable("may pick another basis");
  }
  if (freedom == Freedom::nonfinite) return allow_unspecified(choice);
  // A module's inner values cannot be looked at here. `explain` exports it, and then they can.
  if (choice.step.module && !is_pooling_layer(choice)) return {};
  switch (freedom) {
    case Freedom::ties: return allow_ties(choice);
    case Freedom::overwrites: return allow_overwrites(choice);
    case Freedom::cast: return allow_casts(choice);
    default: return allow_uninitialised(choice);
  }
}

}  // namespace

Leeway find_leeway(const Dispute& dispute, Reference& reference) {
  const Ref& source = dispute.eager.sources[dispute.output];
  Leeway total;
  for (const Step* step : dispute.lineage.steps) {
    const std::vector<Ref> operands = refs_of(*step);
    const bool wrote_it = writes_in_place(*step) && step == dispute.lineage.steps.back() &&
                          !operands.empty() && operands[0].name == source.name;
    for (const Call& call : dispute.eager.steps.at(step->name).calls) {
      Leeway leeway =
          allow({dispute, reference, *step, call, step->name == source.name || wrote_it});
      if (!leeway.unknowable.empty() || call.random) return leeway;
      if (!leeway.unchecked.empty()) total.unchecked = leeway.unchecked;
      total.valid.resize(std::max(total.valid.size(), leeway.valid.size()));
      for (size_t i = 0; i < leeway.valid.size(); ++i) {
        total.valid[i] = total.valid[i] || leeway.valid[i];
      }
    }
  }
  return total;
}

}  // namespace opcliff
