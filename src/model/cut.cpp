#include "model/cut.h"

#include <algorithm>

#include "graph/edit.h"

namespace opcliff {

Cutter::Cutter(Prober& prober, const Case& model, const Evaluation& shapes)
    : prober_(prober), model_(model), shapes_(shapes) {
  for (const Input& input : model.inputs) {
    if (input.spec.constant) constants_.insert(input.name);
  }
  for (const Step& step : model.steps) {
    places_.emplace(step.name, places_.size());
    const auto is_constant = [&](const Ref& ref) { return constants_.contains(ref.name); };
    if (std::ranges::all_of(refs_of(step), is_constant)) constants_.insert(step.name);
  }
}

Part Cutter::whole() const {
  Part all;
  while (all.size() < model_.steps.size()) all.insert(all.end(), all.size());
  return all;
}

bool Cutter::gives_tensors(size_t step) const {
  const std::vector<Call>& calls = shapes_.steps.at(model_.steps[step].name).calls;
  return !calls.empty() && !calls.back().results.empty();
}

Part Cutter::with_producers(Part part, const Part& among, size_t depth) const {
  for (Part newest = part; depth > 0 && !newest.empty(); --depth) {
    Part next;
    for (const size_t step : newest) {
      for (const Ref& ref : refs_of(model_.steps[step])) {
        const auto place = places_.find(ref.name);
        if (place != places_.end() && among.contains(place->second) &&
            part.insert(place->second).second) {
          next.insert(place->second);
        }
      }
    }
    newest = std::move(next);
  }
  return part;
}

std::optional<Case> Cutter::cut(Part part) const {
  // A plain number cannot be an input, so the steps that compute one come along.
  Part numbers;
  for (const size_t step : whole()) {
    if (!gives_tensors(step)) numbers.insert(step);
  }
  part = with_producers(std::move(part), numbers, SIZE_MAX);

  Case piece{.id = model_.id, .compare_strides = model_.compare_strides, .imports = model_.imports};
  std::set<std::string> read;
  const auto expose = [&](const Ref& ref) {
    const auto place = places_.find(ref.name);
    if (place != places_.end() && part.contains(place->second) && gives_tensors(place->second) &&
        std::ranges::count(piece.outputs, ref) == 0) {
      piece.outputs.push_back(ref);
    }
  };
  for (size_t i = 0; i < model_.steps.size(); ++i) {
    if (part.contains(i)) piece.steps.push_back(model_.steps[i]);
    for (const Ref& ref : refs_of(model_.steps[i])) {
      if (part.contains(i)) read.insert(ref.name);
      if (!part.contains(i)) expose(ref);
    }
  }
  std::ranges::for_each(model_.outputs, expose);
  // A write through a view has no reader of its own.
  if (piece.outputs.empty() && !piece.steps.empty()) expose({piece.steps.back().name});
  std::ranges::copy_if(model_.inputs, std::back_inserter(piece.inputs),
                       [&](const Input& input) { return read.contains(input.name); });
  if (piece.outputs.empty() || !record(part, piece)) return std::nullopt;
  return piece;
}

bool Cutter::record(const Part& part, Case& piece) const {
  // Each value is copied just before the part first reads it, as a later step may write to it.
  Case recorder{.id = model_.id, .inputs = model_.inputs, .imports = model_.imports};
  std::vector<Ref> needed;
  size_t length = 0;
  for (size_t i = 0; i <= *part.rbegin(); ++i) {
    for (const Ref& ref : part.contains(i) ? refs_of(model_.steps[i]) : std::vector<Ref>()) {
      const auto place = places_.find(ref.name);
      if (place == places_.end() || part.contains(place->second) ||
          std::ranges::count(needed, ref) > 0)
        continue;
      recorder.outputs.push_back(
          {unused_name(model_, "recorded_" + std::to_string(needed.size()))});
      recorder.steps.push_back({recorder.outputs.back().name, "aten::clone.default", {ref}});
      needed.push_back(ref);
      length = recorder.steps.size();
    }
    recorder.steps.push_back(model_.steps[i]);
  }
  if (needed.empty()) return true;
  recorder.steps.resize(length);
  const auto recorded = prober_.values(recorder);
  if (!recorded || recorded->outputs.size() < needed.size()) return false;
  for (size_t i = 0; i < needed.size(); ++i) {
    const Ref& ref = needed[i];
    Tensor values = recorded->outputs[i];
    // What a half-precision backend has narrowed is float32 in the model.
    const TensorType& own =
        shapes_.steps.at(ref.name).results.at(static_cast<size_t>(std::max(ref.index, 0)));
    if (is_float(own.dtype)) values = values.to(own.dtype);
    const std::string name =
        ref.index < 0 ? ref.name : unused_name(model_, ref.name + "_" + std::to_string(ref.index));
    piece.inputs.push_back({name,
                            {.type = values.type(),
                             .fill = Given{values},
                             .constant = constants_.contains(ref.name)}});
    redirect(piece, ref, {name});
  }
  return true;
}

}  // namespace opcliff
