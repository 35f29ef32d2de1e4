// Several writes to one place, of which any may win.

#include <algorithm>
#include <ranges>

#include "oracle/choice.h"

namespace opcliff {
namespace {

/// A place with more rivals than this is tried with so many of them.
constexpr size_t kMostRivals = 16;

/// Steps that give, for each value written, its place (`_to`) and the value (`_from`). They read
/// with the operator that is the write's inverse, from a tensor of positions.
std::vector<Step> trace_writes(const Choice& choice) {
  const ops::Writes writes = choice.row().writes;
  const Args& args = choice.step.args;
  const Shape& written = choice.call.results.at(0).shape;
  std::vector<Step> steps = {{"_flat", "aten::arange.default", {numel(written)}},
                             {"_places", "aten::view.default", {Ref{"_flat"}, int_list(written)}}};
  const Ref places{"_places"};
  if (writes == ops::Writes::unpool && args.size() > 2 && args[2].is<Args>()) {
    // An index counts within its own plane, which is as many axes as the size that is asked for.
    const int64_t plane = -std::ssize(*args[2].get<Args>());
    steps.push_back({"_planes", "aten::flatten.using_ints", {places, plane}});
    steps.push_back({"_within", "aten::flatten.using_ints", {args[1], plane}});
    steps.push_back({"_to", "aten::gather.default", {Ref{"_planes"}, int64_t{-1}, Ref{"_within"}}});
    steps.push_back({"_from", "aten::alias.default", {args[0]}});
    return steps;
  }
  if (writes == ops::Writes::scatter && args.size() == 4 && args[3].is<Ref>() &&
      choice.call.operands.size() >= 3 && find_kwarg(choice.step.kwargs, "reduce") == nullptr) {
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
  if (writes == ops::Writes::index_copy && args.size() == 4) {
    steps.push_back({"_to", "aten::index_select.default", {places, args[1], args[2]}});
    steps.push_back({"_from", "aten::alias.default", {args[3]}});
    return steps;
  }
  if (args.size() < 3 || choice.integer(3, "accumulate", 0) != 0) return {};
  if (writes == ops::Writes::put) {
    steps.push_back({"_to", "aten::take.default", {places, args[1]}});
    steps.push_back({"_from", "aten::alias.default", {args[2]}});
  } else if (writes == ops::Writes::index_put) {
    steps.push_back({"_to", "aten::index.Tensor", {places, args[1]}});
    steps.push_back({"_from", "aten::expand_as.default", {args[2], Ref{"_to"}}});
  } else {
    return {};
  }
  return steps;
}

/// For each place that is written to more than once, which writes those are.
std::map<int64_t, std::vector<int64_t>> rivals_among(const Tensor& places) {
  std::map<int64_t, std::vector<int64_t>> rivals;
  for (int64_t i = 0; i < places.numel(); ++i) rivals[to_integer(places.at(i))].push_back(i);
  std::erase_if(rivals, [](const auto& place) { return place.second.size() < 2; });
  return rivals;
}

}  // namespace

std::set<const Step*> writes_without_rivals(const std::vector<Choice>& writes) {
  if (writes.size() < 2) return {};
  const Dispute& dispute = writes[0].dispute;
  Case tracing = writes.back().before({});
  std::vector<const Step*> traced;
  // From the last, so that each step is still at its place.
  for (const Choice& write : writes | std::views::reverse) {
    std::vector<Step> steps = trace_writes(write);
    if (steps.empty()) continue;
    traced.push_back(&write.step);
    tracing.outputs.push_back({"_to" + std::to_string(traced.size())});
    steps.push_back({tracing.outputs.back().name, "aten::clone.default", {Ref{"_to"}}});
    tracing.steps.insert(tracing.steps.begin() + (&write.step - dispute.c.steps.data()),
                         steps.begin(), steps.end());
  }
  const auto places = dispute.reference.eager(tracing);
  std::set<const Step*> alone;
  for (size_t i = 0; places && i < traced.size(); ++i) {
    if (rivals_among(places->at(i)).empty()) alone.insert(traced[i]);
  }
  return alone;
}

Nondeterminism allow_overwrites(const Choice& choice) {
  std::vector<Step> steps = trace_writes(choice);
  if (steps.empty()) return {};
  const Case tracing = choice.before({{"_from"}, {"_to"}}, std::move(steps));
  const auto writes = choice.dispute.reference.eager(tracing);
  if (!writes) return {};
  const auto rivals = rivals_among(writes->at(1));
  if (rivals.empty()) return {};
  const Tensor& values = writes->at(0);
  const Dispute& dispute = choice.dispute;
  if (choice.direct) {
    const double rtol = dispute.lineage.exact ? 0 : kReach * epsilon(dispute.lineage.precision);
    Nondeterminism nondeterminism{std::vector<bool>(static_cast<size_t>(dispute.got.numel()))};
    for (const auto& [place, writers] : rivals) {
      const Scalar got = dispute.got.at(place);
      nondeterminism.right[static_cast<size_t>(place)] = std::ranges::any_of(
          writers, [&](int64_t writer) { return is_same(got, values.at(writer), rtol); });
    }
    return nondeterminism;
  }
  const std::string_view because = "writes different values to one place, and any may win";
  const auto written = choice.results();
  if (!written) return choice.all_open(because);
  std::vector<Tensor> others;
  std::vector<bool> contested(static_cast<size_t>(written->at(0).numel()));
  for (const auto& [place, writers] : rivals) {
    for (size_t turn = 0; turn < writers.size(); ++turn) {
      const Scalar value = values.at(writers[writers.size() - 1 - turn]);
      if (!is_same(value, written->at(0).at(place))) contested[static_cast<size_t>(place)] = true;
      if (turn >= kMostRivals) continue;
      if (turn == others.size()) others.push_back(copy_of(written->at(0)));
      others[turn].set(place, value);
    }
  }
  Nondeterminism nondeterminism = choice.follow(0, others, true, because);
  nondeterminism.merge(choice.follow_anything(0, written->at(0), contested, because));
  return nondeterminism;
}

}  // namespace opcliff
