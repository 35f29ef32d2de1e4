#include "lint/lint.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

using Form = ModelFile::Form;

struct RulePlace {
  const Rule& rule;
  const Pattern& pattern;
  Binding binding;

  /// The model's steps that it covers; for a fault of an output, the step that gives that.
  std::vector<Ref> steps() const {
    std::vector<Ref> found;
    for (const Step& step : pattern.reduced.steps) {
      if (binding.contains(step.name)) found.push_back(binding.at(step.name));
    }
    return found.empty() ? std::vector{binding.begin()->second} : found;
  }
};

std::vector<RulePlace> places_in(const Model& model, const std::vector<Rule>& rules) {
  std::vector<RulePlace> places;
  for (const Rule& rule : rules) {
    for (const Pattern& pattern : rule.patterns) {
      for (Binding& binding : find_matches(pattern, model.graph, model.shapes, Match::strict)) {
        places.push_back({rule, pattern, std::move(binding)});
      }
    }
  }
  return places;
}

Hit hit_at(const Model& model, const RulePlace& place) {
  Hit hit{&place.rule};
  for (const Ref& ref : place.steps()) hit.sites.push_back(model.sites.at(ref.name));
  for (const Condition& condition : place.pattern.conditions) {
    const auto bound = place.binding.find(condition.of);
    const TensorType* type =
        bound != place.binding.end() ? type_of(model.graph, model.shapes, bound->second) : nullptr;
    if (type != nullptr && hit.type.empty()) hit.type = type_text(*type);
    if (condition.quantity == Condition::Quantity::data_dependent)
      hit.type = replace_all(hit.type, "[2", "[u0");
    if (condition.quantity == Condition::Quantity::value_class ||
        condition.quantity == Condition::Quantity::layout ||
        condition.quantity == Condition::Quantity::option) {
      hit.provided.push_back(summarise(condition));
    }
  }
  return hit;
}

/// The model in each form that is matched. One that cannot be decomposed is matched as it is.
std::vector<std::pair<ModelFile::View, Model>> views_of(ModelFile& file, Form form) {
  std::vector<std::pair<ModelFile::View, Model>> views;
  for (const bool largest : {false, true}) {
    const ModelFile::View view{form, false, largest};
    try {
      if (!largest || file.is_symbolic()) views.emplace_back(view, file.read(view));
    } catch (const Error&) {
      if (form != Form::decomposed) throw;
    }
  }
  return views;
}

/// A tensor of this size is below each of the pattern's thresholds, with room to spare.
int64_t safe_size(const Pattern& pattern) {
  int64_t most = INT64_MAX;
  for (const Condition& condition : pattern.conditions) {
    if (condition.quantity == Condition::Quantity::numel && condition.min)
      most = std::min(most, *condition.min / 16);
  }
  return most;
}

/// The first of the rule's fixes that applies to the place.
std::optional<std::pair<const Rewrite*, Patch>> patch_for(const Model& model,
                                                          const RulePlace& place) {
  const Case& c = model.graph;
  std::vector<Ref> steps = place.steps();
  std::ranges::reverse(steps);
  for (const std::string& id : place.rule.fixes) {
    const Rewrite* rewrite = find_rewrite(id);
    const auto output = std::ranges::find(c.outputs, steps[0]);
    if (rewrite->of_output != nullptr && output != c.outputs.end()) {
      if (auto last = rewrite->of_output(c, *output, model.shapes)) {
        return std::pair(
            rewrite, Patch{output->name, static_cast<size_t>(output - c.outputs.begin()), {*last}});
      }
    }
    for (const Ref& ref : rewrite->of_step != nullptr ? steps : std::vector<Ref>()) {
      Replacement made =
          rewrite->of_step(c, *find_step(c, ref.name), model.shapes, safe_size(place.pattern));
      if (!made.empty()) return std::pair(rewrite, Patch{ref.name, std::nullopt, std::move(made)});
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Hit> lint(ModelFile& file, const std::vector<Rule>& rules) {
  std::vector<Hit> hits;
  for (const Form form : {Form::as_is, Form::decomposed}) {
    for (const auto& [view, model] : views_of(file, form)) {
      const size_t earlier = hits.size();
      for (const RulePlace& place : places_in(model, rules)) {
        Hit hit = hit_at(model, place);
        const auto same = [&](const Hit& other) {
          const Site& a = other.sites.back();
          const Site& b = hit.sites.back();
          return other.rule == hit.rule && a.module == b.module && a.file == b.file &&
                 a.line == b.line;
        };
        if (std::ranges::any_of(std::span(hits).first(earlier), same)) continue;
        hit.only_decomposed = form == Form::decomposed;
        hit.only_when_larger = view.largest;
        hits.push_back(std::move(hit));
      }
    }
  }
  return hits;
}

Fixes fix(ModelFile& file, const std::vector<Rule>& rules) {
  Fixes fixes;
  for (const Form form : {Form::as_is, Form::decomposed}) {
    std::vector<Patch> patches;
    for (const auto& [view, model] : views_of(file, form)) {
      for (const RulePlace& place : places_in(model, rules)) {
        const auto found = patch_for(model, place);
        if (!found) continue;
        const Patch& patch = found->second;
        const auto same = [&](const Patch& other) {
          return other.step == patch.step && other.output == patch.output;
        };
        if (std::ranges::any_of(patches, same)) continue;
        patches.push_back(patch);
        fixes.made.emplace_back(found->first, model.sites.at(patch.step));
        if (patch.output) fixes.changed_outputs.insert(*patch.output);
      }
    }
    if (patches.empty()) continue;
    fixes.decomposed = form == Form::decomposed;
    file.apply(patches, fixes.decomposed);
  }
  return fixes;
}

}  // namespace opcliff
