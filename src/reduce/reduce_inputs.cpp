// Passes that make inputs and arguments smaller and plainer.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/edit.h"
#include "graph/sweep.h"
#include "graph/values.h"
#include "reduce/edge_search.h"
#include "reduce/reducer.h"
#include "reduce/sizing.h"

namespace opcliff {
namespace {

constexpr int64_t kMostLiterals = 64;
constexpr int64_t kSmallBytes = 1 << 12;

Case with_input(Case c, Input input) {
  Input* slot = find_input(c, input.name);
  *slot = std::move(input);
  return c;
}

/// Shrinks one group as far as the fault allows.
bool shrink(Reducer& reducer, const Sizer& sizer, size_t group, bool from_end) {
  Shape sizes = sizer.sizes();
  const int64_t size = sizes[group];
  const Line line{[&](int64_t value) {
                    sizes[group] = value;
                    return sizer.at(sizes, from_end);
                  },
                  std::max<int64_t>(largest_tensor(sizer.base(), reducer.shapes()) / size, 1)};
  // Once the error is known to fade, a smaller case is only a fainter one.
  if (reducer.is_smooth()) return false;
  // After an earlier round the size is likely at its edge, which one run confirms.
  if (size > 2 && reducer.has_shrunk()) {
    const auto neighbour = line.at(size - 1);
    if (neighbour && reducer.prober().run(*neighbour).sign == Sign::passes) return false;
  }
  const Boundary boundary = find_boundary(reducer.prober(), line, size, 1);
  if (boundary.smooth) reducer.note_smooth();
  return boundary.fails < size && reducer.offer({*line.at(boundary.fails)});
}

}  // namespace

std::optional<Step> with_default(Step step, const StepTrace& trace, size_t position) {
  const Parameter& parameter = trace.parameters[position];
  const Arg* given = find_arg(step, position, parameter.name);
  if (!parameter.default_value || given == nullptr || *given == *parameter.default_value) {
    return std::nullopt;
  }
  if (position < step.args.size()) step.args[position] = *parameter.default_value;
  std::erase_if(step.kwargs, [&](const NamedArg& kwarg) { return kwarg.name == parameter.name; });
  while (!step.args.empty() && step.args.size() <= trace.parameters.size() &&
         trace.parameters[step.args.size() - 1].default_value == step.args.back()) {
    step.args.pop_back();
  }
  return step;
}

namespace passes {

bool generalise_values(Reducer& reducer) {
  const Case& c = reducer.best();
  std::vector<Case> candidates = {c};
  for (const Input& input : c.inputs) {
    const std::vector<Input> plainer = generalisations(input);
    if (!plainer.empty()) candidates[0] = with_input(candidates[0], plainer[0]);
    for (const Input& each : plainer) candidates.push_back(with_input(c, each));
  }
  return reducer.offer(std::move(candidates));
}

bool plain_inputs(Reducer& reducer) {
  std::vector<Case> candidates;
  for (const Input& input : reducer.best().inputs) {
    Input plain = input;
    plain.spec.layout = Layout::contiguous;
    candidates.push_back(with_input(reducer.best(), plain));
    plain = input;
    plain.spec.constant = false;
    candidates.push_back(with_input(reducer.best(), plain));
  }
  return reducer.offer(std::move(candidates));
}

/// A float dtype other than float32 is then one that the fault needs.
bool plain_dtypes(Reducer& reducer) {
  Case plain = reducer.best();
  // A large case may fail in float32 too, by losing precision in its own way.
  if (input_bytes(plain) > kSmallBytes) return false;
  for (Input& input : plain.inputs) {
    if (!is_float(input.spec.type.dtype)) continue;
    auto changed = retyped(input, Dtype::float32);
    if (!changed) return false;
    input = std::move(*changed);
  }
  return reducer.offer({plain});
}

bool reset_attributes(Reducer& reducer) {
  const Case& c = reducer.best();
  std::vector<Case> candidates;
  for (size_t i = 0; i < c.steps.size(); ++i) {
    const StepTrace& trace = reducer.shapes().steps.at(c.steps[i].name);
    for (size_t position = trace.parameters.size(); position-- > 0;) {
      if (auto step = with_default(c.steps[i], trace, position)) {
        Case plainer = c;
        plainer.steps[i] = std::move(*step);
        candidates.push_back(pruned(std::move(plainer)));
      }
    }
  }
  return reducer.offer(std::move(candidates));
}

bool lower_rank(Reducer& reducer) {
  if (is_symbolic(reducer.best())) return false;
  std::vector<Case> candidates = with_lower_rank(reducer.prober(), reducer.best(), true);
  std::ranges::stable_sort(candidates, {}, input_bytes);
  return reducer.offer(std::move(candidates));
}

bool shrink_dimensions(Reducer& reducer) {
  if (is_symbolic(reducer.best())) return false;
  const Sizer sizer(reducer.prober(), reducer.best());
  const Shape& sizes = sizer.sizes();
  // Most faults need no size at all.
  std::vector<Case> small;
  for (const int64_t most : {1, 2, 4}) {
    Shape capped = sizes;
    for (int64_t& size : capped) size = std::min(size, most);
    if (auto c = reducer.has_shrunk() ? std::nullopt : sizer.at(capped))
      small.push_back(std::move(*c));
  }
  if (reducer.offer(std::move(small))) return true;

  // Short axes first: the longest is the one that can make up an exact count of elements.
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t group) { return sizes[group]; });
  const bool has_given = std::ranges::any_of(sizer.base().inputs, [](const Input& input) {
    return std::holds_alternative<Given>(input.spec.fill);
  });
  for (const size_t group : order) {
    if (sizes[group] <= 1) continue;
    if (shrink(reducer, sizer, group, false) ||
        (has_given && shrink(reducer, sizer, group, true))) {
      reducer.note_shrunk();
      return true;
    }
  }
  return false;
}

/// Where a fault needs a count of elements, moves them onto the longest axis, which can then be
/// shortened one element at a time.
bool gather_sizes(Reducer& reducer) {
  if (is_symbolic(reducer.best())) return false;
  const Sizer sizer(reducer.prober(), reducer.best());
  const Shape& sizes = sizer.sizes();
  if (sizes.empty() || numel(sizes) < 32 || reducer.is_smooth()) return false;
  const auto longest = static_cast<size_t>(std::ranges::max_element(sizes) - sizes.begin());
  for (size_t group = 0; group < sizes.size(); ++group) {
    if (group == longest) continue;
    const Line line{[&](int64_t value) {
      Shape moved = sizes;
      moved[group] = value;
      moved[longest] = (sizes[longest] * sizes[group] + value - 1) / value;
      return sizer.at(moved);
    }};
    const int64_t least = find_boundary(reducer.prober(), line, sizes[group], 1).fails;
    if (least < sizes[group] && reducer.offer({*line.at(least)})) return true;
  }
  return false;
}

/// A fault that needs a rare pair of values looks as if it needed a size, until they are kept.
bool keep_worst_element(Reducer& reducer) {
  Case single = reducer.best();
  const auto& mismatch = reducer.prober().target().mismatch;
  if (!mismatch || numel(mismatch->shape) < 3 || is_symbolic(single) ||
      input_bytes(single) > kSmallBytes) {
    return false;
  }
  for (Input& input : single.inputs) {
    Shape& shape = input.spec.type.shape;
    if (numel(shape) == 1) continue;
    if (shape != mismatch->shape) return false;
    input.spec.fill = Full{input_values(input, reducer.prober().seed()).at(mismatch->worst)};
    input.spec.sprinkle.clear();
    std::ranges::fill(shape, 1);
  }
  return reducer.offer({single});
}

bool literal_values(Reducer& reducer) {
  const Case& c = reducer.best();
  // Counting numbers read best; then two decimals; then the values as they are.
  std::vector<Case> candidates(3, c);
  int64_t counter = 0;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const TensorType& type = c.inputs[i].spec.type;
    if (numel(type.shape) > kMostLiterals || !c.inputs[i].sweep.empty()) continue;
    const Tensor values = input_values(c.inputs[i], reducer.prober().seed());
    const Tensor counting(type.dtype, type.shape);
    const Tensor rounded(type.dtype, type.shape);
    for (int64_t at = 0; at < values.numel(); ++at) {
      const double value = to_double(values.at(at));
      const bool ordinary =
          is_float(type.dtype) && std::fabs(value) < 1e3 && std::fabs(value) > 1e-2;
      counting.set(at, ordinary ? Scalar(std::copysign(static_cast<double>(++counter), value))
                                : values.at(at));
      rounded.set(at, ordinary ? Scalar(std::round(value * 100) / 100) : values.at(at));
    }
    size_t place = 0;
    for (const Tensor& literals : {counting, rounded, values}) {
      Input& input = candidates[place++].inputs[i];
      input.spec.fill = Given{literals};
      input.spec.sprinkle.clear();
      input.stream.clear();
    }
  }
  return reducer.offer(std::move(candidates));
}

}  // namespace passes
}  // namespace opcliff
