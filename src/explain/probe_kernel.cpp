// Finds what a fault of a user's kernel needs, in the terms of that kernel's space.

#include <fmt/format.h>

#include <algorithm>

#include "explain/probes.h"
#include "graph/kernel_step.h"
#include "result/symptoms.h"
#include "space/kernel_space.h"

namespace opcliff {
namespace {

/// On an axis of length 1, most layouts are one and the same.
Case with_room_for_layouts(Prober& prober, const KernelSpace& space, const Case& c) {
  const KernelForm* form = space.form_of(c);
  if (form == nullptr || is_giant(c)) return c;
  Case roomy = c;
  for (size_t i = 0; i < form->dimensions.size(); ++i) {
    Shape sizes = form->sizes_in(roomy);
    if (sizes[i] != 1) continue;
    for (const int64_t size : {int64_t{2}, form->sizes_in(form->base)[i]}) {
      sizes[i] = size;
      Case grown = space.resized(*form, roomy, sizes);
      if (prober.shapes(grown) == nullptr || prober.run(grown).sign != Sign::fails) continue;
      roomy = std::move(grown);
      break;
    }
  }
  return roomy;
}

/// Each is compiled apart.
constexpr size_t kConfigurationsProbed = 7;

/// Whether it is worth saying which options fail, if the case has this one. Where the plainest
/// values fail, it is of no use that zeros pass.
bool tells_something(const Facet& facet, const Case& c, const std::string& own) {
  if (own.empty() || facet.options.size() < 2) return false;
  if (facet.kind == Facet::Kind::dtype || facet.of == kConfiguration || facet.find(own) > 0)
    return true;
  const auto place = place_of_parameter(c, facet.of);
  return facet.kind == Facet::Kind::argument && place && !c.steps[0].args[*place].is<double>();
}

Condition condition_on(const Facet& facet, const Case& c) {
  constexpr std::array kQuantities = {Condition::Quantity::dtype, Condition::Quantity::layout,
                                      Condition::Quantity::value_class,
                                      Condition::Quantity::attribute};
  const bool of_step = facet.kind == Facet::Kind::argument;
  return {.quantity = kQuantities.at(static_cast<size_t>(facet.kind)),
          .of = of_step ? c.steps[0].name : facet.of,
          .name = of_step ? facet.of : "",
          .values = {option_in(c, facet)}};
}

void probe_facet(Prober& prober, Finding& finding, const Facet& facet, const Case& c) {
  constexpr std::array kGroups = {"Dtype", "Layout", "Values", "Argument"};
  const KernelSpace& space = *prober.backend().space;
  Condition condition = condition_on(facet, c);
  Experiments experiments(prober, finding, kGroups.at(static_cast<size_t>(facet.kind)));
  std::vector<std::string> names;
  for (const Facet::Option& option : facet.options) {
    Case variant = space.choosing(c, option);
    // Each run of a giant takes seconds.
    const bool is_wanted = !is_giant(c) || (facet.kind != Facet::Kind::dtype && names.empty());
    if (facet.of == kConfiguration && names.size() == kConfigurationsProbed) break;
    if (!is_wanted || option.name == condition.values[0] ||
        option_in(variant, facet) != option.name)
      continue;
    names.push_back(option.name);
    experiments.add(choice_text(facet, option), std::move(variant));
  }
  experiments.run();
  for (size_t i = 0; i < names.size(); ++i) {
    if (experiments.sign(i) == Sign::fails) condition.values.push_back(names[i]);
    if (experiments.sign(i) == Sign::passes) condition.passes_with.push_back(names[i]);
  }
  if (condition.passes_with.empty()) return;
  if (facet.kind == Facet::Kind::values) condition.passes_with.resize(1);
  finding.conditions.push_back(std::move(condition));
}

/// Whether random indices reach the place that a fault needs is a matter of chance. So where the
/// greatest index fails too, sizes are searched with that.
Case with_greatest_indices(Prober& prober, const KernelSpace& space, Case c) {
  for (const Facet& facet : space.facets) {
    const size_t greatest = facet.find("greatest");
    if (facet.kind != Facet::Kind::values || greatest == facet.options.size() ||
        facet.find(option_in(c, facet)) > 0)
      continue;
    Case other = space.choosing(c, facet.options[greatest]);
    if (prober.shapes(other) != nullptr && prober.run(other).sign == Sign::fails)
      c = std::move(other);
  }
  return c;
}

/// If the fault needs an option, a size at which the plainest option fails too shows another fault.
Prober::Exclusion failing_without_its_option(Prober& prober, const Case& c,
                                             const std::vector<Condition>& conditions) {
  const KernelSpace& space = *prober.backend().space;
  const auto needed = std::ranges::find_if(space.facets, [&](const Facet& facet) {
    const Condition own = condition_on(facet, c);
    return facet.kind != Facet::Kind::dtype && facet.find(own.values[0]) > 0 &&
           std::ranges::any_of(conditions, [&](const Condition& each) {
             return each.quantity == own.quantity && each.of == own.of && each.name == own.name &&
                    std::ranges::count(each.passes_with, facet.options[0].name) > 0;
           });
  });
  if (needed == space.facets.end() || is_giant(c)) return nullptr;
  return [&prober, &space, &plain = needed->options[0], asking = std::make_shared<bool>()](
             const Case& sized, const Evaluation& /*shapes*/) {
    // Running the control asks whether that is excluded.
    if (std::exchange(*asking, true)) return false;
    const bool fails = prober.run(space.choosing(sized, plain)).sign == Sign::fails;
    *asking = false;
    return fails;
  };
}

/// Whether the fault needs two sizes to differ that are equal in the example.
bool needs_unequal(Prober& prober, Finding& finding, const KernelForm& form, size_t i, size_t j) {
  const KernelSpace& space = *prober.backend().space;
  const Case& c = finding.general;
  const Axis& one = form.dimensions[i].leader();
  const Axis& other = form.dimensions[j].leader();
  const Shape own = form.sizes_in(c);
  const auto usual = length_of(space.example, one);
  if (own[i] == own[j] || !usual || usual != length_of(space.example, other)) return false;
  Experiments experiments(prober, finding, "Size");
  const auto add = [&](int64_t first, int64_t second) {
    Shape sizes = own;
    std::tie(sizes[i], sizes[j]) = std::pair(first, second);
    const Case variant = space.resized(form, c, sizes);
    return experiments.add(inputs_text(variant), variant);
  };
  const int64_t size = form.sizes_in(form.base)[i];
  const size_t apart = own[i] > own[j] ? add(2 * size, size) : add(size, 2 * size);
  experiments.run();
  if (experiments.sign(apart) != Sign::fails) return false;
  std::vector<Case> equal;
  for (const int64_t both : std::set{own[i], own[j], size, 2 * size}) {
    Shape sizes = own;
    sizes[i] = sizes[j] = both;
    Case variant = space.resized(form, c, sizes);
    if (prober.shapes(variant) != nullptr) equal.push_back(std::move(variant));
  }
  const std::vector<Trial> trials = prober.run_carefully(equal);
  if (std::ranges::count(trials, Sign::fails, &Trial::sign) > 0 ||
      std::ranges::count(trials, Sign::passes, &Trial::sign) < 2)
    return false;
  for (size_t k = 0; k < equal.size(); ++k)
    finding.experiments.push_back({"Size", inputs_text(equal[k]), trials[k]});
  finding.conditions.push_back({.quantity = Condition::Quantity::unequal,
                                .of = one.input,
                                .axes = {one.place},
                                .values = {other.input, std::to_string(other.place)}});
  return true;
}

}  // namespace

void probe_facets(Prober& prober, Finding& finding) {
  const KernelSpace& space = *prober.backend().space;
  const Case& c = finding.general;
  for (const Facet& facet : space.facets) {
    if (!tells_something(facet, c, option_in(c, facet))) continue;
    probe_facet(prober, finding, facet,
                facet.kind == Facet::Kind::layout ? with_room_for_layouts(prober, space, c) : c);
  }
}

void probe_kernel_sizes(Prober& prober, Finding& finding) {
  const KernelForm* form = prober.backend().space->form_of(finding.general);
  const bool may_be_unequal = form != nullptr && !is_giant(finding.general);
  for (size_t i = 0; may_be_unequal && i < form->dimensions.size(); ++i) {
    for (size_t j = i + 1; j < form->dimensions.size(); ++j) {
      if (needs_unequal(prober, finding, *form, i, j)) return;
    }
  }
  // The checks of sizes take any other condition that a run misses for one of their own.
  const std::vector<Condition> others = std::exchange(finding.conditions, {});
  const Case own = std::exchange(
      finding.general, with_greatest_indices(prober, *prober.backend().space, finding.general));
  prober.exclude_for_now(failing_without_its_option(prober, finding.general, others));
  const auto restore = [&] {
    prober.exclude_for_now(nullptr);
    finding.general = own;
    finding.conditions.insert(finding.conditions.end(), others.begin(), others.end());
  };
  try {
    probe_sizes(prober, finding);
  } catch (...) {
    restore();
    throw;
  }
  // That two elements are needed says no more than the layout does.
  if (std::ranges::count(others, Condition::Quantity::layout, &Condition::quantity) > 0) {
    std::erase_if(finding.conditions, [](const Condition& each) {
      return each.min == 2 && !each.max && each.gaps.empty();
    });
  }
  restore();
}

void probe_kernel_rank(Prober& prober, Finding& finding) {
  const KernelSpace& space = *prober.backend().space;
  const Case& c = finding.general;
  const std::optional<Case> usual = space.in_form(space.forms[0], c);
  // Reduction has kept another rank than the example's only if that one passes, or cannot be had.
  if (!usual || prober.shapes(*usual) == nullptr) return;
  const Trial trial = prober.run_carefully({*usual})[0];
  finding.experiments.push_back({"Rank", inputs_text(*usual), trial});
  const auto rank_in = [](const Case& each, const Input& input) {
    return std::ssize(find_input(each, input.name)->spec.type.shape);
  };
  const Input& input = *std::ranges::find_if(
      c.inputs, [&](const Input& each) { return rank_in(c, each) != rank_in(*usual, each); });
  if (trial.sign != Sign::passes) return;
  Condition condition{Condition::Quantity::rank, input.name};
  (rank_in(c, input) > rank_in(*usual, input) ? condition.min : condition.max) = rank_in(c, input);
  condition.passes_at = {rank_in(*usual, input)};
  for (const KernelForm& form :
       condition.min ? std::span(space.forms) : std::span<const KernelForm>()) {
    const auto higher = space.in_form(form, c);
    if (!higher || rank_in(*higher, input) != *condition.min + 1 ||
        prober.shapes(*higher) == nullptr ||
        prober.run_carefully({*higher})[0].sign != Sign::passes)
      continue;
    condition.max = condition.min;
    condition.passes_at.push_back(*condition.min + 1);
  }
  finding.conditions.push_back(std::move(condition));
}

void contrast_memory(Prober& prober, Finding& finding) {
  const Case& c = finding.reduced;
  const auto& mismatch = finding.result.mismatch;
  if (!mismatch || mismatch->kind == Mismatch::Kind::overrun || is_giant(c) ||
      finding.failures < finding.tries)
    return;
  const Trial own = prober.run(c);
  bool is_steady = own.sign == Sign::fails;
  for (const auto& [clean, change, cause] :
       {std::tuple("around", "zeros around and between the tensors' elements",
                   "It reads outside its tensors: the result changes with what lies beside their "
                   "elements."),
        {"unwritten", "zeros in new memory",
         "It reads or returns memory that it has not written: the result changes with what was "
         "there before."}}) {
    const Trial trial = prober.run(with_kernel_setting(c, kClean, std::string(clean)));
    finding.experiments.push_back({"Memory", change, trial});
    const bool differs = trial.sign == Sign::passes ||
                         (trial.sign == Sign::fails && !same_answer(own.result, trial.result));
    if (differs) finding.cause += (finding.cause.empty() ? "" : " ") + std::string(cause);
    is_steady = is_steady && trial.sign == Sign::fails && !differs;
  }
  finding.ignores_poison = is_steady;
}

}  // namespace opcliff
