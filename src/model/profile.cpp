#include "model/profile.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/wire.h"
#include "known/condition.h"
#include "run/reference.h"
#include "support/error.h"

namespace opcliff {
namespace {

Reply profile(WorkerPool& pool, const std::string& python, const Budget& budget, const char* what,
              const Case& model, Dtype precision) {
  Parcel parcel;
  const Inputs inputs = make_inputs(model, 0, 0);
  Json request = case_request(what, model, {&inputs, 1}, precision, parcel);
  request["narrow"] = to_wire(narrowed(model, precision));
  return pool.reference_worker(python, false)->call(request, budget, parcel.seal(), Stage::run);
}

/// Three digits read better than seventeen.
double rounded(double value) { return std::stod(fmt::format("{:.3g}", value)); }

/// `range` holds the least, the greatest, the mean and the deviation.
Fill fill_like(Dtype dtype, const std::vector<double>& range) {
  const double low = range.at(0);
  const double high = range.at(1);
  if (low == high) return Full{low};
  if (dtype == Dtype::boolean) return Bernoulli{rounded(range.at(2))};
  if (is_integer(dtype)) return RandInt{to_integer(low), to_integer(high) + 1};
  // A value that keeps to one sign may have to, as a variance does.
  if ((low >= 0 || high <= 0) && rounded(low) < rounded(high))
    return Uniform{rounded(low), rounded(high)};
  return Normal{rounded(range.at(2)), rounded(range.at(3))};
}

class Harvester {
 public:
  Harvester(const Model& model, Json ranges) : model_(model), ranges_(std::move(ranges)) {}

  void add(const std::vector<const Step*>& steps) {
    Case c;
    std::map<Ref, std::string> names;
    std::string kind;
    for (const Step* original : steps) {
      Step step = *original;
      bool of_tensors = !step.module && !model_.shapes.steps.at(step.name).results.empty();
      walk(step, [&](Arg& arg) {
        auto* ref = arg.get<Ref>();
        if (ref == nullptr) return;
        if (!c.steps.empty() && ref->name == steps[0]->name) {
          ref->name = c.steps[0].name;
        } else if (const TensorType* type = type_of(model_.graph, model_.shapes, *ref)) {
          if (!names.contains(*ref)) names[*ref] = add_input(c, *ref, *type);
          *ref = {names[*ref]};
        } else {
          of_tensors = false;
        }
      });
      if (!of_tensors) return;
      step.name = original == steps.back() ? "out" : "t";
      kind += (kind.empty() ? "" : "_then_") + std::string(base_name(step.op));
      c.steps.push_back(std::move(step));
    }
    c.outputs = {{"out"}};
    std::string key = dump(to_wire(c));
    for (const Input& input : c.inputs) key += type_text(input.spec.type);
    if (!seen_.insert(key).second) return;
    c.id = fmt::format("{}_{}", kind, ++counts_[kind]);
    cases_.push_back(std::move(c));
  }

  std::vector<Case> take() { return std::move(cases_); }

 private:
  std::string add_input(Case& c, const Ref& ref, const TensorType& type) const {
    const Input* own = find_input(model_.graph, ref.name);
    const Json& range = ranges_.at(ref.name).at(static_cast<size_t>(std::max(ref.index, 0)));
    c.inputs.push_back({fmt::format("x{}", c.inputs.size()),
                        {.type = type,
                         .fill = fill_like(type.dtype, range),
                         .constant = own != nullptr && own->spec.constant}});
    return c.inputs.back().name;
  }

  const Model& model_;
  Json ranges_;
  std::set<std::string> seen_;
  std::map<std::string, int> counts_;
  std::vector<Case> cases_;
};

}  // namespace

std::vector<Drift> measure_drift(WorkerPool& pool, const std::string& python, const Budget& budget,
                                 const Case& model, Dtype precision) {
  const Reply reply = profile(pool, python, budget, "profiling.drift", model, precision);
  std::vector<Drift> drifts;
  if (reply.failure) return drifts;
  for (const auto& [step, found] : reply.body.at("drift").items()) {
    drifts.push_back({step, found.at("error"), found.at("largest"), found.at("overflows")});
  }
  return drifts;
}

std::vector<Case> harvest(WorkerPool& pool, const std::string& python, const Budget& budget,
                          const Model& model) {
  const Reply reply =
      profile(pool, python, budget, "profiling.ranges", model.graph, Dtype::float32);
  if (reply.failure) throw Error("eager PyTorch cannot run the model: " + headline(*reply.failure));
  std::map<std::string, std::set<const Step*>> readers;
  for (const Ref& ref : model.graph.outputs) readers[ref.name].insert(nullptr);
  for (const Step& step : model.graph.steps) {
    for (const Ref& ref : refs_of(step)) readers[ref.name].insert(&step);
  }
  Harvester harvester(model, reply.body.at("ranges"));
  for (const Step& step : model.graph.steps) harvester.add({&step});
  for (const Step& step : model.graph.steps) {
    const std::set<const Step*>& own = readers[step.name];
    if (own.size() == 1 && *own.begin() != nullptr) harvester.add({&step, *own.begin()});
  }
  return harvester.take();
}

}  // namespace opcliff
