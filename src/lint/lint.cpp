#include "lint/lint.h"

#include <algorithm>

#include "graph/edit.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

using Form = ModelFile::Form;

struct RulePlace {
  const Rule& rule;
  const Pattern& pattern;
  Binding binding;

  std::vector<ValueNeed> needs() const { return rule.needs_of(pattern); }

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
    if (condition.quantity == Condition::Quantity::layout ||
        condition.quantity == Condition::Quantity::option) {
      hit.provided.push_back(summarise(condition));
    }
  }
  for (const ValueNeed& need : place.needs()) hit.values.push_back(need.text());
  return hit;
}

/// For each place, whether a run on the example inputs gives the values that its rule needs. Empty
/// if the model has no such inputs, or does not run on them.
std::vector<bool> with_their_values(ModelFile& file, ModelFile::View view,
                                    const std::vector<RulePlace>& places, const EagerRuns& eager) {
  std::vector<Ref> needed;
  for (const RulePlace& place : places) {
    for (const ValueNeed& need : place.needs()) {
      const auto bound = place.binding.find(need.of);
      if (bound != place.binding.end() && std::ranges::count(needed, bound->second) == 0)
        needed.push_back(bound->second);
    }
  }
  if (needed.empty() || !file.has_examples()) return {};
  view.values = true;
  const Model model = file.read(view);
  // A step of several results stands for its first.
  std::vector<Ref> observed = needed;
  for (Ref& ref : observed) ref.index = is_several(model.shapes, ref) ? 0 : ref.index;
  const auto run = eager.evaluate(observing(model.graph, observed));
  std::vector<bool> met;
  for (const RulePlace& place : run ? places : std::vector<RulePlace>()) {
    met.push_back(std::ranges::all_of(place.needs(), [&](const ValueNeed& need) {
      const auto bound = place.binding.find(need.of);
      if (bound == place.binding.end()) return true;
      const auto at = std::ranges::find(needed, bound->second) - needed.begin();
      return need.is_met_by(run->outputs.at(static_cast<size_t>(at)));
    }));
  }
  return met;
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

std::vector<Hit> lint(ModelFile& file, const std::vector<Rule>& rules, const EagerRuns& eager) {
  std::vector<Hit> hits;
  for (const Form form : {Form::as_is, Form::decomposed}) {
    for (const auto& [view, model] : views_of(file, form)) {
      const size_t earlier = hits.size();
      const std::vector<RulePlace> places = places_in(model, rules);
      const std::vector<bool> met = with_their_values(file, view, places, eager);
      for (size_t i = 0; i < places.size(); ++i) {
        Hit hit = hit_at(model, places[i]);
        if (!met.empty() && !hit.values.empty()) hit.has_values = met[i];
        const auto same = [&](const Hit& other) {
          const Site& a = other.sites.back();
          const Site& b = hit.sites.back();
          return other.rule == hit.rule && a.module == b.module && a.file == b.file &&
                 a.line == b.line && (other.has_values != false || hit.has_values == false);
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
