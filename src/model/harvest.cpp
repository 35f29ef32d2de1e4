#include "model/harvest.h"

#include <fmt/format.h>

#include <algorithm>

#include "finding/condition.h"
#include "graph/edit.h"
#include "graph/libraries.h"
#include "graph/wire.h"

namespace opcliff {
namespace {

/// Three digits read better than seventeen.
double rounded(double value) { return std::stod(fmt::format("{:.3g}", value)); }

Fill fill_like(Dtype dtype, const ValueRange& range) {
  const double low = range.least;
  const double high = range.greatest;
  if (low == high) return Full{low};
  if (dtype == Dtype::boolean) return Bernoulli{rounded(range.mean)};
  if (is_integer(dtype)) return RandInt{to_integer(low), to_integer(high) + 1};
  // A value that keeps to one sign may have to, as a variance does.
  if ((low >= 0 || high <= 0) && rounded(low) < rounded(high))
    return Uniform{rounded(low), rounded(high)};
  return Normal{rounded(range.mean), rounded(range.deviation)};
}

std::string kind_of(const Case& c) {
  const std::string_view last = everyday_name(c.steps.back().op);
  if (c.steps.size() == 1) return std::string(last);
  return fmt::format("{}_{}_{}", everyday_name(c.steps[0].op), c.steps.size() == 2 ? "then" : "to",
                     last);
}

/// The step, after the nearest of those that feed it, in the model's order.
std::vector<const Step*> ending_in(const Step& last, size_t length,
                                   const std::map<std::string, const Step*>& steps) {
  std::vector<const Step*> taken = {&last};
  for (size_t next = 0; next < taken.size(); ++next) {
    for (const Ref& ref : refs_of(*taken[next])) {
      const auto maker = steps.find(ref.name);
      if (taken.size() < length && maker != steps.end() &&
          std::ranges::count(taken, maker->second) == 0) {
        taken.push_back(maker->second);
      }
    }
  }
  std::ranges::sort(taken);
  return taken;
}

class Harvester {
 public:
  Harvester(const Model& model, const ValueRanges& ranges) : model_(model), ranges_(ranges) {}

  void add(const std::vector<const Step*>& steps) {
    Case c;
    std::map<Ref, std::string> names;
    std::map<std::string, std::string> step_names;
    for (const Step* original : steps) {
      Step step = *original;
      bool of_tensors = !step.module && !model_.shapes.steps.at(step.name).results.empty();
      walk(step, [&](Arg& arg) {
        auto* ref = arg.get<Ref>();
        if (ref == nullptr) return;
        if (step_names.contains(ref->name)) {
          ref->name = step_names[ref->name];
        } else if (const TensorType* type = type_of(model_.graph, model_.shapes, *ref)) {
          if (!names.contains(*ref)) names[*ref] = add_input(c, *ref, *type);
          *ref = {names[*ref]};
        } else {
          of_tensors = false;
        }
      });
      if (!of_tensors) return;
      step.name = original == steps.back() ? "out" : unused_name(c, "t");
      step_names[original->name] = step.name;
      c.steps.push_back(std::move(step));
    }
    c.outputs = {{"out"}};
    std::string key = wire_text(c);
    for (const Input& input : c.inputs) key += type_text(input.spec.type);
    if (!seen_.insert(key).second) return;
    const std::string kind = kind_of(c);
    c.id = fmt::format("{}_{}", kind, ++counts_[kind]);
    cases_.push_back(std::move(c));
  }

  std::vector<Case> take() { return std::move(cases_); }

 private:
  std::string add_input(Case& c, const Ref& ref, const TensorType& type) const {
    const Input* own = find_input(model_.graph, ref.name);
    const ValueRange& range = ranges_.at(ref.name).at(static_cast<size_t>(std::max(ref.index, 0)));
    c.inputs.push_back({fmt::format("x{}", c.inputs.size()),
                        {.type = type,
                         .fill = fill_like(type.dtype, range),
                         .constant = own != nullptr && own->spec.constant}});
    return c.inputs.back().name;
  }

  const Model& model_;
  const ValueRanges& ranges_;
  std::set<std::string> seen_;
  std::map<std::string, int> counts_;
  std::vector<Case> cases_;
};

}  // namespace

std::vector<Case> harvest(const Model& model, const ValueRanges& ranges,
                          const std::vector<size_t>& lengths) {
  std::map<std::string, std::set<const Step*>> readers;
  for (const Ref& ref : model.graph.outputs) readers[ref.name].insert(nullptr);
  for (const Step& step : model.graph.steps) {
    for (const Ref& ref : refs_of(step)) readers[ref.name].insert(&step);
  }
  Harvester harvester(model, ranges);
  for (const Step& step : model.graph.steps) harvester.add({&step});
  for (const Step& step : model.graph.steps) {
    const std::set<const Step*>& own = readers[step.name];
    if (own.size() == 1 && *own.begin() != nullptr) harvester.add({&step, *own.begin()});
  }
  std::map<std::string, const Step*> by_name;
  for (const Step& step : model.graph.steps) by_name[step.name] = &step;
  for (const size_t length : lengths) {
    for (const Step& step : model.graph.steps) harvester.add(ending_in(step, length, by_name));
  }
  return harvester.take();
}

}  // namespace opcliff
