#include "hunt/parameters.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/python_text.h"
#include "reduce/sizing.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr size_t kMostParameterCases = 48;
constexpr int64_t kMostElementsOfAResult = 1 << 15;

/// The documented range of the parameters that have one of these names. Eager PyTorch takes more
/// than that, such as a negative `eps` or a `reduction` of 7, and no backend has to follow it.
struct LegalRange {
  std::string_view names;
  std::vector<double> values;
  bool whole = false;
};

const std::vector<LegalRange>& legal_ranges() {
  static const std::vector<LegalRange> ranges = {
      {" alpha value fill_value other min max min_val max_val negative_slope weight nan posinf "
       "neginf threshold dx margin ",
       {-100, -8,   -4, -3,  -2, -1.5, -1, -0.75, -0.5, -0.25, -0.01, 0,  0.01, 0.25, 1.0 / 3,
        0.5,  0.75, 1,  1.5, 2,  2.5,  3,  4,     5,    6,     8,     10, 20,   100}},
      {" exponent ord ",
       {-4, -3, -2, -1.5, -1, -0.5, 0, 0.25, 1.0 / 3, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8}},
      {" p ", {0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8}},
      {" beta scale input_scale delta lambd maxnorm base ",
       {0.01, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 4, 5, 8, 10, 20}},
      // Which neighbour a quantile takes depends on rounding, unless a float holds it exactly.
      {" q label_smoothing momentum ", {0, 0.0625, 0.125, 0.25, 0.375, 0.5, 0.75, 0.875, 1}},
      {" eps ", {1e-12, 1e-8, 1e-6, 1e-4, 0.01, 0.25}},
      {" decimals ", {-3, -2, -1, 0, 1, 2, 3, 4, 5}, true},
      {" diagonal offset shifts k start end index padding_idx ignore_index ",
       {-17, -9, -8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 33},
       true},
      {" padding output_padding output_size pad n repeats length steps correction window_length ",
       {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 16, 17, 32},
       true},
      // Some kernels take a 0 for these without a check.
      {" kernel_size stride dilation chunks split_size sections step divisor_override num_groups "
       "upscale_factor downscale_factor ",
       {1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 16, 17, 32},
       true},
  };
  return ranges;
}

std::vector<Arg> legal_values(const std::string& parameter, Dtype dtype) {
  std::vector<Arg> values;
  // Beside integers it may be a shift, which is undefined from the dtype's width on.
  if (parameter == "other" && is_integer(dtype)) {
    for (int64_t bit = 0; std::cmp_less(bit, 8 * item_size(dtype)); ++bit) values.emplace_back(bit);
  }
  for (const LegalRange& range : legal_ranges()) {
    if (!contains(range.names, " " + parameter + " ") || !(range.whole || is_float(dtype)))
      continue;
    for (const double value : range.values)
      values.push_back(range.whole ? Arg(static_cast<int64_t>(value)) : Arg(value));
  }
  return values;
}

/// What takes the place of `own`: the value itself, or a list with it in one place or in all.
std::optional<Arg> replacement(const Arg& own, const Arg& value, Random& random) {
  const Args* list = own.get<Args>();
  if (list == nullptr) {
    const bool is_number = own.is<int64_t>() || own.is<double>() || own.is<None>();
    return is_number ? std::optional(value) : std::nullopt;
  }
  const auto* whole = value.get<int64_t>();
  if (whole == nullptr || list->empty() || !list->front().is<int64_t>()) return std::nullopt;
  // In every place of a long list, a large value would ask for too much memory.
  if (list->size() <= 3 && *whole < 10 && random.chance(0.5)) return Args(list->size(), value);
  Args changed = *list;
  changed[random.bits() % changed.size()] = value;
  return changed;
}

std::vector<Case> candidates_for(const Case& c, size_t index, const StepTrace& trace,
                                 Random& random) {
  const Step& step = c.steps[index];
  const Dtype dtype = (c.inputs.empty() ? trace.results.at(0) : c.inputs[0].spec.type).dtype;
  // A size must agree with the scales that come with it.
  const bool is_scaled = std::ranges::any_of(trace.parameters, [](const Parameter& each) {
    return each.name.starts_with("scales") || each.name == "scale_factors";
  });
  std::vector<Case> candidates;
  for (size_t position = 0; position < trace.parameters.size(); ++position) {
    const auto& [parameter, usual] = trace.parameters[position];
    const Arg* given = find_arg(step, position, parameter);
    if ((given == nullptr && !usual) || (is_scaled && parameter == "output_size")) continue;
    const Arg& own = given != nullptr ? *given : *usual;
    for (const Arg& value : legal_values(parameter, dtype)) {
      std::optional<Arg> other = replacement(own, value, random);
      if (!other || *other == own) continue;
      Case& changed = candidates.emplace_back(c);
      changed.id += fmt::format("+{}={}", parameter, python_arg(value));
      set_argument(changed.steps[index], position, parameter, std::move(*other));
    }
  }
  return candidates;
}

}  // namespace

bool trusts_its_caller(const Step& step) {
  const std::string_view op = base_name(step.op);
  if (op == "_softmax" || op == "_log_softmax") return false;
  // The last three need sizes to agree with values: of offsets, of a mask, or of memory.
  return op.starts_with('_') || op.starts_with("native_") ||
         std::ranges::any_of(std::array{"backward", "strided", "dropout", "embedding_bag",
                                        "masked_scatter", "resize_"},
                             [&](const char* word) { return contains(op, word); });
}

bool has_a_range(const std::string& parameter, const Arg& own, Dtype dtype) {
  Random unused(0);
  const std::vector<Arg> values = legal_values(parameter, dtype);
  return !values.empty() && parameter != "output_size" && replacement(own, values[0], unused);
}

Arg nearby_value(const std::string& parameter, const Arg& own, Dtype dtype, Random& random) {
  std::vector<Arg> values = legal_values(parameter, dtype);
  std::erase_if(values, [](const Arg& value) {
    return value.is<int64_t>() && std::abs(*value.get<int64_t>()) > 3;
  });
  return replacement(own, random.pick(values), random).value_or(own);
}

void set_argument(Step& step, size_t position, const std::string& parameter, Arg value) {
  if (position < step.args.size()) {
    step.args[position] = std::move(value);
    return;
  }
  std::erase_if(step.kwargs, [&](const NamedArg& each) { return each.name == parameter; });
  step.kwargs.push_back({parameter, std::move(value)});
}

std::vector<Case> with_other_parameters(Prober& prober, const Case& c, Random& random) {
  const auto step = std::ranges::find(c.steps, "out", &Step::name);
  const Evaluation* shapes = prober.shapes(c);
  if (shapes == nullptr || step == c.steps.end() || trusts_its_caller(*step)) return {};
  std::vector<Case> candidates = candidates_for(c, static_cast<size_t>(step - c.steps.begin()),
                                                shapes->steps.at(step->name), random);
  std::vector<Case> accepted;
  while (!candidates.empty() && accepted.size() < kMostParameterCases) {
    std::swap(candidates[random.bits() % candidates.size()], candidates.back());
    const Evaluation* traced = prober.shapes(candidates.back());
    if (traced != nullptr && largest_tensor(candidates.back(), *traced) <= kMostElementsOfAResult)
      accepted.push_back(std::move(candidates.back()));
    candidates.pop_back();
  }
  return accepted;
}

}  // namespace opcliff
