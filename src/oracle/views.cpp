#include "oracle/views.h"

#include <fmt/format.h>

#include <algorithm>

#include "ops/operator.h"
#include "oracle/examiner.h"

namespace opcliff {
namespace {

/// Whether the output's memory may have been handed on by such a step.
bool comes_through(const Case& c, const Evaluation& eager, size_t output,
                   bool (*test)(const StepTrace&)) {
  std::set<std::string> seen;
  for (std::vector<Ref> waiting = {eager.sources[output]}; !waiting.empty();) {
    const std::string name = waiting.back().name;
    waiting.pop_back();
    const Step* step = find_step(c, name);
    if (step == nullptr || !seen.insert(name).second) continue;
    const StepTrace& trace = eager.steps.at(name);
    if (test(trace)) return true;
    if (trace.makes_views || !is_operator(*step))
      std::ranges::copy(refs_of(*step), std::back_inserter(waiting));
  }
  return false;
}

bool happens_to_alias(const StepTrace& step) { return step.happens_to_alias; }

/// Whether `reshape` copies follows from strides, which a backend chooses for what it computes.
bool may_copy(const StepTrace& step) {
  return std::ranges::any_of(
      step.calls, [](const Call& call) { return ops::row_of(call.op).has(ops::kMayCopy); });
}

Mismatch mismatch_at(Mismatch::Kind kind, const Evaluation& eager, size_t output, std::string got,
                     std::string expected) {
  Mismatch mismatch{kind, static_cast<int>(output), std::move(got), std::move(expected)};
  mismatch.where = where_of(eager, output);
  return mismatch;
}

/// Memory that the backend will write to again, or has given out before, while eager's is new.
std::optional<Mismatch> find_reuse(const Evaluation& eager, const Views& got, size_t output,
                                   const std::function<bool()>& keeps_views) {
  const std::vector<View>& own = eager.views.outputs;
  if (got.outputs[output].in_weight && !own[output].in_weight)
    return mismatch_at(Mismatch::Kind::aliasing, eager, output, "a weight", "");
  for (size_t i = 0; i < output; ++i) {
    const Place earlier = eager.place_of(i);
    if (earlier.role != Place::Role::result || earlier.call == eager.place_of(output).call ||
        !got.outputs[output].meets(got.outputs[i]) || own[output].meets(own[i]) || !keeps_views()) {
      continue;
    }
    return mismatch_at(Mismatch::Kind::aliasing, eager, output,
                       fmt::format("output {} of call {}", earlier.index, earlier.call + 1), "");
  }
  return std::nullopt;
}

/// The state that eager's result is a view of, and so follows through later calls, while the
/// backend's is a copy.
std::optional<size_t> state_not_followed(const Evaluation& eager, const Views& got, size_t output) {
  const std::vector<View>& own = eager.views.outputs;
  for (size_t i = output + 1; own[output].in_weight && i < own.size(); ++i) {
    const Place state = eager.place_of(i);
    if (state.role == Place::Role::written && state.call == eager.place_of(output).call &&
        own[output].meets(own[i]) && !got.outputs[output].meets(got.outputs[i])) {
      return i;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Mismatch> find_aliasing(const Case& c, const Evaluation& eager, const Views& got,
                                      const std::function<bool()>& keeps_views) {
  const Views& own = eager.views;
  if (got.outputs.size() != own.outputs.size()) return std::nullopt;
  for (size_t i = 0; i < own.outputs.size(); ++i) {
    const Place place = eager.place_of(i);
    if (place.role != Place::Role::result) continue;
    const auto differs = [&](const View& theirs, const View& ours) {
      const bool shares = got.outputs[i].meets(theirs);
      return shares != own.outputs[i].meets(ours) &&
             (shares || (!comes_through(c, eager, i, happens_to_alias) && keeps_views()));
    };
    const auto mismatch = [&](const View& theirs, const std::string& other) {
      const bool shares = got.outputs[i].meets(theirs);
      return mismatch_at(Mismatch::Kind::aliasing, eager, i, shares ? other : "",
                         shares ? "" : other);
    };
    for (const auto& [name, view] : own.arguments) {
      const auto theirs = got.arguments.find(name);
      if (theirs != got.arguments.end() && differs(theirs->second, view))
        return mismatch(theirs->second, "input " + name);
    }
    for (size_t j = i - static_cast<size_t>(place.index); j < i; ++j) {
      if (!differs(got.outputs[j], own.outputs[j]) || comes_through(c, eager, i, may_copy) ||
          comes_through(c, eager, j, may_copy) ||
          (!got.outputs[i].meets(got.outputs[j]) && comes_through(c, eager, j, happens_to_alias))) {
        continue;
      }
      return mismatch(got.outputs[j], "output " + std::to_string(eager.place_of(j).index));
    }
    const auto state = state_not_followed(eager, got, i);
    if (state && !comes_through(c, eager, i, happens_to_alias) && keeps_views())
      return mismatch(got.outputs[*state], "buffer " + eager.place_of(*state).of);
    if (auto reuse = find_reuse(eager, got, i, keeps_views)) return reuse;
  }
  return std::nullopt;
}

std::optional<Mismatch> find_other_strides(const Evaluation& eager, const Views& got) {
  if (got.outputs.size() != eager.views.outputs.size()) return std::nullopt;
  for (size_t i = 0; i < got.outputs.size(); ++i) {
    const Shape& shape = eager.outputs[i].shape();
    const Shape& theirs = got.outputs[i].strides;
    const Shape& ours = eager.views.outputs[i].strides;
    if (eager.place_of(i).role != Place::Role::result || numel(shape) == 0) continue;
    bool same = theirs.size() == ours.size();
    for (size_t axis = 0; same && axis < ours.size(); ++axis)
      same = shape[axis] == 1 || theirs[axis] == ours[axis];
    if (!same)
      return mismatch_at(Mismatch::Kind::strides, eager, i, shape_text(theirs), shape_text(ours));
  }
  return std::nullopt;
}

}  // namespace opcliff
