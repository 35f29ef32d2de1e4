#include "space/earlier_calls.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/kernel_step.h"

namespace opcliff {
namespace {

std::optional<TensorSpec> as_number(const Arg& arg) {
  if (const auto* truth = arg.get<bool>()) return TensorSpec{{Dtype::boolean}, Full{*truth}};
  if (const auto* real = arg.get<double>()) return TensorSpec{{Dtype::float64}, Full{*real}};
  if (const auto* whole = arg.get<int64_t>()) return TensorSpec{{Dtype::int64}, Full{*whole}};
  return std::nullopt;
}

/// Nothing if an argument differs that must be the same in every call.
std::optional<Case> one_after_another(Case first, const Case& second) {
  if (first.steps[0].module != second.steps[0].module) return std::nullopt;
  std::vector<Input> later = second.inputs;
  const Args parameters = *items_of(*kernel_setting(first, kParameters));
  for (size_t place = 0; place < first.steps[0].args.size(); ++place) {
    Arg& own = first.steps[0].args[place];
    const Arg& other = second.steps[0].args[place];
    if (own == other) continue;
    if (!as_number(own) || !as_number(other)) return std::nullopt;
    const std::string& name = *parameters.at(place).get<std::string>();
    first.inputs.push_back({.name = name, .spec = *as_number(own), .number = true});
    later.push_back({.name = name, .spec = *as_number(other), .number = true});
    own = Ref{name};
  }
  first.later_calls = {std::move(later)};
  return first;
}

}  // namespace

std::vector<Case> after_other_calls(const KernelSpace& space, const Case& c) {
  const KernelForm* form = space.form_of(c);
  std::vector<Case> cases;
  if (form == nullptr || !c.later_calls.empty()) return cases;
  const auto add = [&](const std::string& change, Case earlier, bool same_values = false) {
    for (Input& input : earlier.inputs) {
      if (!same_values) input.stream = input.name + "_earlier";
    }
    auto both = one_after_another(std::move(earlier), c);
    if (!both || !space.has(*both)) return;
    both->id = fmt::format("{} after {}", c.id, change);
    cases.push_back(std::move(*both));
  };
  add("other values", c);
  add("itself", c, true);
  const Shape own = form->sizes_in(c);
  for (size_t i = 0; i < own.size(); ++i) {
    for (const int64_t size : {2 * own[i], own[i] / 2}) {
      Shape sizes = own;
      sizes[i] = size;
      if (size == 0) continue;
      add(fmt::format("{}={}", axis_name(form->dimensions[i].leader()), size),
          space.resized(*form, c, sizes));
    }
  }
  for (const Facet& facet : space.facets) {
    const std::string now = option_in(c, facet);
    const auto other = std::ranges::find_if(
        facet.options, [&](const Facet::Option& option) { return option.name != now; });
    if (facet.kind != Facet::Kind::values && other != facet.options.end())
      add(choice_text(facet, *other), space.choosing(c, *other));
  }
  return cases;
}

}  // namespace opcliff
