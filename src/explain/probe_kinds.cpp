// Finds which ranks, dtypes, values, attributes and kinds of output a fault needs.

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "explain/probes.h"
#include "graph/edit.h"
#include "graph/python_text.h"
#include "graph/values.h"
#include "oracle/traits.h"
#include "reduce/sizing.h"
#include "reduce/variants.h"
#include "support/text.h"

namespace opcliff {
namespace {

using Quantity = Condition::Quantity;

constexpr int64_t kHighestRank = 7;
constexpr size_t kMostAttributes = 10;

/// A variant that misses a known condition would pass for that reason, and show nothing.
bool meets_conditions(Prober& prober, const Finding& finding, const Case& c) {
  const Evaluation* shapes = prober.shapes(c);
  return shapes != nullptr &&
         std::ranges::all_of(finding.conditions, [&](const Condition& condition) {
           const TensorType* type = type_of(c, *shapes, {condition.of});
           // So would one that lacks the axis which a condition is about, unless the case itself
           // does.
           const TensorType* own =
               type_of(finding.general, *prober.shapes(finding.general), {condition.of});
           return type == nullptr || own == nullptr ||
                  (allows(condition, *type) &&
                   (measure(condition, type->shape) || !measure(condition, own->shape)));
         });
}

using Ranks = std::map<int64_t, Trial>;

/// Runs the case at every rank that it can have, with a row for each that says something new.
Ranks try_ranks(Prober& prober, Finding& finding) {
  const Case& c = finding.general;
  Ranks ranks = {{rank_of(c), {Sign::fails}}};
  const auto note = [&](const Case& variant, const Trial& trial, int64_t neighbour) {
    const int64_t rank = rank_of(variant);
    if (trial.sign != ranks[neighbour].sign || rank == kHighestRank)
      finding.experiments.push_back({"Rank", inputs_text(variant), trial});
    ranks[rank] = trial;
  };
  for (Case last = c; true;) {
    std::vector<Case> lower = with_lower_rank(prober, last, false);
    std::erase_if(lower, [&](const Case& each) {
      return rank_of(each) >= rank_of(last) || !meets_conditions(prober, finding, each);
    });
    if (lower.empty()) break;
    // Every way to the next rank is tried, and one way to each below that.
    if (rank_of(last) < rank_of(c)) lower.resize(1);
    const std::vector<Trial> trials = prober.run_carefully(lower);
    const auto telling = std::ranges::min_element(trials, {}, &Trial::sign);
    note(lower[static_cast<size_t>(telling - trials.begin())], *telling, rank_of(last));
    last = std::move(lower[static_cast<size_t>(telling - trials.begin())]);
  }
  std::vector<Case> higher;
  for (Case last = c; rank_of(last) < kHighestRank; last = higher.back()) {
    auto next = with_higher_rank(prober, last);
    if (!next || rank_of(*next) == rank_of(last) || !meets_conditions(prober, finding, *next))
      break;
    higher.push_back(std::move(*next));
  }
  // If the highest still fails, there is no upper bound, and those between need not be run.
  if (!higher.empty() && prober.run(higher.back()).sign == Sign::fails) {
    finding.experiments.push_back({"Rank", inputs_text(higher.back()), prober.run(higher.back())});
    ranks[rank_of(higher.back())] = {Sign::fails};
    return ranks;
  }
  const std::vector<Trial> trials = prober.run_carefully(higher);
  for (size_t i = 0; i < higher.size(); ++i) note(higher[i], trials[i], rank_of(higher[i]) - 1);
  return ranks;
}

/// Another value for an argument that has no default to go back to.
std::optional<Arg> other_value(const Arg& arg) {
  if (const auto* truth = arg.get<bool>()) return !*truth;
  if (const auto* integer = arg.get<int64_t>()) return *integer == 3 ? int64_t{2} : int64_t{3};
  if (const auto* real = arg.get<double>()) return *real == 0.75 ? 0.5 : 0.75;
  return std::nullopt;
}

bool depends_on_data(const Evaluation& shapes) {
  return std::ranges::any_of(shapes.steps, [](const auto& step) {
    return std::ranges::any_of(step.second.calls, has_data_dependent_shape);
  });
}

/// The axes of the first output whose lengths change with the inputs' values.
std::set<size_t> value_dependent_axes(Prober& prober, const Case& c) {
  const Evaluation* shapes = prober.shapes(c);
  const TensorType* type = shapes != nullptr ? type_of(c, *shapes, c.outputs[0]) : nullptr;
  if (type == nullptr || !depends_on_data(*shapes)) return {};
  std::set<size_t> axes;
  for (const double value : {-1.0, 0.0, 1.0}) {
    Case other = c;
    for (Input& input : other.inputs) input.spec = {input.spec.type, Full{value}};
    const Evaluation* moved = prober.shapes(other);
    const TensorType* now = moved != nullptr ? type_of(other, *moved, other.outputs[0]) : nullptr;
    if (now == nullptr) continue;
    for (size_t axis = 0; axis < std::min(type->shape.size(), now->shape.size()); ++axis) {
      if (now->shape[axis] != type->shape[axis]) axes.insert(axis);
    }
  }
  return axes;
}

/// "int64[u0,2]": u0 stands for a length that changes with the inputs' values.
std::string output_text(Prober& prober, const Case& c) {
  const Evaluation* shapes = prober.shapes(c);
  const TensorType* type = shapes != nullptr ? type_of(c, *shapes, c.outputs[0]) : nullptr;
  if (type == nullptr) return {};
  std::vector<std::string> sizes;
  for (const int64_t size : type->shape) sizes.push_back(std::to_string(size));
  for (const size_t axis : value_dependent_axes(prober, c)) sizes[axis] = "u0";
  return fmt::format("{}[{}]", name(type->dtype), join(sizes, ","));
}

/// Other ways to a vector of this dtype whose length depends on values.
std::vector<std::pair<std::string, Case>> other_sources(Dtype dtype) {
  const Input mask{"mask", {{Dtype::boolean, {8}}, Bernoulli{}}};
  const Input x{"x", {{dtype, {8}}, default_fill(dtype)}};
  const Ref y{"y"};
  std::vector<std::pair<std::string, Case>> sources = {
      {"a boolean index",
       {"", {x, mask}, {{"y", "aten::index.Tensor", {Ref{"x"}, Args{Ref{"mask"}}}}}, {y}}},
      {"masked_select",
       {"", {x, mask}, {{"y", "aten::masked_select.default", {Ref{"x"}, Ref{"mask"}}}}, {y}}}};
  if (dtype != Dtype::int64) return sources;
  const Case positions{"", {mask}, {{"y", "aten::nonzero.default", {Ref{"mask"}}}}, {y}};
  sources.emplace_back("nonzero", positions);
  sources.emplace_back("nonzero and squeeze",
                       with_output_step(positions, "aten::squeeze.dim", {int64_t{1}}));
  sources.emplace_back("one-input where",
                       Case{"", {mask}, {{"y", "aten::where.default", {Ref{"mask"}}}}, {{"y", 0}}});
  return sources;
}

}  // namespace

void probe_rank(Prober& prober, Finding& finding) {
  const Case& c = finding.general;
  const int64_t rank = rank_of(c);
  const auto widest = std::ranges::find_if(
      c.inputs, [&](const Input& input) { return std::ssize(input.spec.type.shape) == rank; });
  if (widest == c.inputs.end()) return;
  const Ranks ranks = try_ranks(prober, finding);
  const auto fails = [](const auto& each) { return each.second.sign == Sign::fails; };
  const int64_t lowest = std::ranges::find_if(ranks, fails)->first;
  const int64_t highest = std::ranges::find_if(ranks | std::views::reverse, fails)->first;
  Condition condition{Quantity::rank, widest->name};
  for (const auto& [each, trial] : ranks) {
    if (trial.sign != Sign::passes) continue;
    if (each == lowest - 1) condition.min = lowest;
    if (each == highest + 1) condition.max = highest;
    if (each == lowest - 1 || each == highest + 1) condition.passes_at.push_back(each);
    if (each > lowest && each < highest) condition.gaps.emplace_back(each, each);
  }
  if (!condition.passes_at.empty() || !condition.gaps.empty())
    finding.conditions.push_back(condition);
}

void probe_dtypes(Prober& prober, Finding& finding) {
  const Case& c = finding.general;
  std::set<Dtype> done;
  for (const Input& first : c.inputs) {
    const Dtype own = first.spec.type.dtype;
    if (first.number || !done.insert(own).second) continue;
    std::vector<Dtype> others = {Dtype::float16, Dtype::bfloat16, Dtype::float32,
                                 Dtype::float64, Dtype::int32,    Dtype::int64};
    if (is_integer(own)) others.insert(others.end(), {Dtype::int16, Dtype::int8, Dtype::uint8});
    if (is_complex(own)) others.insert(others.end(), {Dtype::complex64, Dtype::complex128});
    std::erase(others, own);
    Experiments experiments(prober, finding, "Dtype");
    for (const Dtype dtype : others) {
      std::optional<Case> variant = c;
      std::vector<std::string> names;
      for (size_t i = 0; i < c.inputs.size() && variant; ++i) {
        if (c.inputs[i].spec.type.dtype != own || c.inputs[i].number) continue;
        names.push_back(c.inputs[i].name);
        if (!retype(*variant, c.inputs[i].name, dtype)) variant.reset();
      }
      experiments.add(fmt::format("{} as {}", join(names, ", "), name(dtype)), variant);
    }
    experiments.run();
    Condition condition{
        .quantity = Quantity::dtype, .of = first.name, .values = {std::string(name(own))}};
    for (size_t i = 0; i < others.size(); ++i) {
      if (experiments.sign(i) == Sign::fails) condition.values.emplace_back(name(others[i]));
      if (experiments.sign(i) == Sign::passes) condition.passes_with.emplace_back(name(others[i]));
    }
    if (!condition.passes_with.empty()) finding.conditions.push_back(condition);
  }
}

void probe_values(Prober& prober, Finding& finding) {
  const Case& c = finding.general;
  Experiments experiments(prober, finding, "Values");
  std::vector<Condition> candidates;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const Input& input = c.inputs[i];
    if (input.number) continue;
    const auto add = [&](const std::string& change, Input changed, Quantity quantity,
                         std::string value) {
      Case variant = c;
      variant.inputs[i] = std::move(changed);
      experiments.add(input.name + " " + change, variant);
      candidates.push_back({.quantity = quantity, .of = input.name, .values = {std::move(value)}});
    };
    // The reduced case fails too, so a class that its own values lack is not needed.
    const std::vector<std::string> shown = value_classes(*find_input(finding.reduced, input.name));
    for (const std::string& each : value_classes(input)) {
      if (std::ranges::count(shown, each) == 0) continue;
      add(fmt::format("without {} values", each), without_class(input, each), Quantity::value_class,
          each);
    }
    Input plain = input;
    plain.spec.layout = Layout::contiguous;
    if (input.spec.layout != plain.spec.layout)
      add("contiguous", plain, Quantity::layout,
          input.spec.layout == Layout::strided ? "strided" : "channels_last");
    plain = input;
    plain.spec.constant = false;
    if (input.spec.constant) add("as an input, not a weight", plain, Quantity::constant, "true");
  }
  experiments.run();
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (experiments.sign(i) == Sign::passes) finding.conditions.push_back(candidates[i]);
  }
}

void probe_attributes(Prober& prober, Finding& finding) {
  const Case& c = finding.general;
  const Evaluation& shapes = *prober.shapes(c);
  Experiments experiments(prober, finding, "Attribute");
  std::vector<Condition> candidates;
  for (size_t i = 0; i < c.steps.size(); ++i) {
    const StepTrace& trace = shapes.steps.at(c.steps[i].name);
    for (size_t position = 0; position < trace.parameters.size(); ++position) {
      const Parameter& parameter = trace.parameters[position];
      const Arg* given = find_arg(c.steps[i], position, parameter.name);
      if (given == nullptr || candidates.size() == kMostAttributes) continue;
      auto step = with_default(c.steps[i], trace, position);
      const auto other = parameter.default_value ? parameter.default_value : other_value(*given);
      if (!other || (parameter.default_value && !step)) continue;
      if (!step) {
        step = c.steps[i];
        *const_cast<Arg*>(find_arg(*step, position, parameter.name)) = *other;
      }
      Case variant = c;
      variant.steps[i] = std::move(*step);
      variant = pruned(std::move(variant));
      if (!meets_conditions(prober, finding, variant)) continue;
      const std::string value = given->is<Ref>() ? "a tensor" : python_arg(*given);
      experiments.add(fmt::format("{} with {}={}", base_name(c.steps[i].op), parameter.name,
                                  python_arg(*other)),
                      variant);
      candidates.push_back({.quantity = Quantity::attribute,
                            .of = c.steps[i].name,
                            .name = parameter.name,
                            .values = {value},
                            .passes_with = {python_arg(*other)}});
    }
  }
  experiments.run();
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (experiments.sign(i) == Sign::passes) finding.conditions.push_back(candidates[i]);
  }
}

void probe_output(Prober& prober, Finding& finding) {
  const Case& c = finding.general;
  const Evaluation& shapes = *prober.shapes(c);
  Case single = c;
  if (is_several(shapes, c.outputs[0])) single.outputs[0].index = 0;
  const Ref& output = single.outputs[0];
  const TensorType* type = type_of(c, shapes, output);
  // One more step after a result says nothing of its memory, or of a gradient.
  const auto& mismatch = prober.target().mismatch;
  const bool of_memory = mismatch && mismatch->kind >= Mismatch::Kind::aliasing;
  if (type == nullptr || c.outputs.size() > 1 || of_memory || c.backward) return;
  const bool varies = !value_dependent_axes(prober, single).empty();
  Experiments experiments(prober, finding, "Output");
  const auto add = [&](const Case& variant, const std::string& how) {
    return experiments.add(fmt::format("{}, {}", output_text(prober, variant), how), variant);
  };
  const Case column = with_output_step(single, "aten::unsqueeze.default", {int64_t{-1}});
  const Dtype other = type->dtype == Dtype::float32 ? Dtype::float64 : Dtype::float32;
  const size_t higher = add(column, "unsqueezed");
  const size_t cast = add(with_output_step(single, "aten::to.dtype", {other}), "cast");
  size_t fixed = 0;
  if (varies) {
    Case wide = column;
    wide.steps.push_back({unused_name(wide, "pair"),
                          "aten::cat.default",
                          {Args{column.outputs[0], column.outputs[0]}, int64_t{-1}}});
    wide.outputs = {{wide.steps.back().name}};
    add(single, "as it is");
    add(wide, "twice side by side");
    const Input same{"x", {*type, default_fill(type->dtype)}};
    fixed = add({"", {same}, {{"y", "aten::clone.default", {Ref{"x"}}}}, {{"y"}}},
                "a copy of an input of fixed shape");
    for (const auto& [source, variant] : other_sources(type->dtype)) add(variant, "from " + source);
  }
  experiments.run();

  const int64_t rank = std::ssize(type->shape);
  if (experiments.sign(higher) == Sign::passes) {
    finding.conditions.push_back(
        {.quantity = Quantity::rank, .of = output.name, .max = rank, .passes_at = {rank + 1}});
  }
  // A cast to float32 can round a wrong value into a right one.
  if (experiments.sign(cast) == Sign::passes &&
      (!prober.target().mismatch || other == Dtype::float64)) {
    finding.conditions.push_back({.quantity = Quantity::dtype,
                                  .of = output.name,
                                  .values = {std::string(name(type->dtype))},
                                  .passes_with = {std::string(name(other))}});
  }
  if (varies && experiments.sign(fixed) == Sign::passes) {
    finding.conditions.push_back({Quantity::data_dependent, output.name});
  }
}

}  // namespace opcliff
