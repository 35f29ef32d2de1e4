#include "oracle/nondeterminism.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "graph/calls.h"
#include "oracle/choice.h"
#include "oracle/derivatives.h"
#include "oracle/traits.h"

namespace opcliff {
namespace {

Nondeterminism allow_casts(const Choice& choice) {
  const std::vector<Ref> operands = refs_of(choice.step);
  const bool copies = choice.row().has(ops::kCastsLast);
  const Ref source = copies ? operands.back() : operands.front();
  const Shape& shape = choice.call.results.at(0).shape;
  const auto recorded = choice.broadcast(source, shape);
  if (!recorded) return {};
  const Dtype to = choice.call.results[0].dtype;
  std::vector<bool> undefined(static_cast<size_t>(numel(shape)));
  for (size_t i = 0; i < undefined.size(); ++i) {
    const double whole = std::trunc(to_double(recorded->at(static_cast<int64_t>(i))));
    undefined[i] = !(whole >= static_cast<double>(lowest_integer(to)) &&
                     whole < static_cast<double>(highest_integer(to)) + 1);
  }
  if (std::ranges::count(undefined, true) == 0) return {};
  const std::string because = fmt::format("casts a value that {} cannot hold", name(to));
  if (choice.direct && shape == choice.dispute.got.shape()) {
    // Any value is right there. But if that is all there is, nothing has been checked.
    return std::ranges::count(undefined, false) > 0 ? Nondeterminism{undefined}
                                                    : choice.all_open(because);
  }
  const auto cast = choice.results();
  return cast ? choice.follow_anything(0, cast->at(0), undefined, because)
              : choice.all_open(because);
}

/// What changes with the new memory's content was never written, and may hold anything.
Nondeterminism allow_uninitialised(const Choice& choice) {
  const TensorType& type = choice.call.results.at(0);
  Nondeterminism nondeterminism = choice.follow_anything(
      0, Tensor(type.dtype, type.shape),
      std::vector<bool>(static_cast<size_t>(numel(type.shape)), true), "leaves memory unwritten");
  return choice.direct || std::ranges::count(nondeterminism.open, false) > 0
             ? Nondeterminism{nondeterminism.open}
             : nondeterminism;
}

/// A layer that is one pooling of its input, with at most an axis added before and dropped after.
bool is_pooling_layer(const Choice& choice) {
  const auto& calls = choice.dispute.eager.steps.at(choice.step.name).calls;
  return choice.row().pools.axes > 0 && std::ranges::all_of(calls, [&](const Call& call) {
           return &call == &choice.call || ops::row_of(call.op).has(ops::kUnitAxis);
         });
}

Nondeterminism allow(const Choice& choice) {
  const Freedom freedom = freedom_of(choice.call);
  // A tie's gradient has a check of its own, unless the program goes on with the indices.
  const Dispute& dispute = choice.dispute;
  if (freedom == Freedom::ties && choice.call.results.size() > 1 && !choice.is_read(1) &&
      dispute.eager.place_of(dispute.output).role == Place::Role::gradient) {
    return {};
  }
  if (freedom == Freedom::method) return allow_methods(choice);
  if (freedom == Freedom::basis) return allow_bases(choice);
  // The inner values of a module or a region cannot be looked at here. `explain` exports it, and
  // then they can.
  if (!is_operator(choice.step) && !(choice.step.module && is_pooling_layer(choice))) return {};
  switch (freedom) {
    case Freedom::ties: return allow_ties(choice);
    case Freedom::overwrites: return allow_overwrites(choice);
    case Freedom::equality:
      return choice.dispute.lineage.exact ? Nondeterminism{} : allow_equality(choice);
    case Freedom::cast: return allow_casts(choice);
    case Freedom::uninitialised: return allow_uninitialised(choice);
    default: return {};
  }
}

std::vector<Choice> overwrites_in(const Dispute& dispute) {
  std::vector<Choice> writes;
  for (const Step* step : dispute.lineage.steps) {
    const std::vector<Call>& calls = dispute.eager.steps.at(step->name).calls;
    if (is_operator(*step) && step->op != kGradients && calls.size() == 1 &&
        freedom_of(calls[0]) == Freedom::overwrites) {
      writes.push_back({dispute, *step, calls[0], false});
    }
  }
  return writes;
}

/// Whether no later step can have changed its results, as one that writes to its operand cannot.
bool is_left_alone(const Dispute& dispute, const Step& step) {
  const auto reads_it = [&](const Step* other) {
    return std::ranges::count(refs_of(*other), step.name, &Ref::name) > 0;
  };
  const StepTrace& trace = dispute.eager.steps.at(step.name);
  return !writes_in_place(step) && !trace.makes_views && !trace.happens_to_alias &&
         std::ranges::none_of(dispute.lineage.steps, reads_it);
}

void unite(std::vector<bool>& flags, const std::vector<bool>& more) {
  flags.resize(std::max(flags.size(), more.size()));
  for (size_t i = 0; i < more.size(); ++i) flags[i] = flags[i] || more[i];
}

}  // namespace

void Nondeterminism::merge(const Nondeterminism& other) {
  unite(right, other.right);
  unite(open, other.open);
  if (std::ranges::count(other.open, true) > 0) why = other.why;
}

Nondeterminism find_nondeterminism(const Dispute& dispute) {
  const Ref& source = dispute.eager.sources[dispute.output];
  Nondeterminism total;
  if (dispute.eager.place_of(dispute.output).role == Place::Role::gradient)
    total = allow_derivatives(dispute);
  const std::set<const Step*> settled = writes_without_rivals(overwrites_in(dispute));
  for (const Step* step : dispute.lineage.steps) {
    if (step->op == kGradients || settled.contains(step)) continue;
    const std::vector<Ref> operands = refs_of(*step);
    const bool last = step == dispute.lineage.steps.back();
    const bool wrote_it = writes_in_place(*step) && !operands.empty() &&
                          operands[0].name == source.name && operands[0].index == source.index;
    const bool direct = last ? step->name == source.name || wrote_it
                             : step->name == source.name && is_left_alone(dispute, *step);
    for (const Call& call : dispute.eager.steps.at(step->name).calls) {
      total.merge(allow({dispute, *step, call, direct}));
    }
  }
  return total;
}

}  // namespace opcliff
