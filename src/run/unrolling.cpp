#include "run/unrolling.h"

#include <algorithm>

#include "graph/calls.h"

namespace opcliff {
namespace {

std::vector<Place> places_of(const Case& c, const Unrolled& unrolled, const Evaluation& eager) {
  std::vector<Place> places;
  for (const size_t origin : eager.origins) {
    if (origin >= unrolled.places.size()) {
      places.push_back(place_of_written(c, eager.mutated.at(origin - unrolled.places.size())));
      continue;
    }
    Place place = unrolled.places[origin];
    if (!places.empty() && places.back().call == place.call && places.back().role == place.role)
      place.index = places.back().index + 1;
    if (place.role == Place::Role::gradient)
      place.of = eager.differentiated.at(static_cast<size_t>(place.index));
    places.push_back(std::move(place));
  }
  return places;
}

/// The weights and modules' buffers that a run has written to.
std::vector<std::string> state_in(const Case& flat, const Evaluation& eager) {
  std::vector<std::string> state = eager.mutated;
  std::erase_if(state, [&](const std::string& name) {
    return find_input(flat, name) != nullptr && !find_input(flat, name)->spec.constant;
  });
  return state;
}

bool could_be_tracked(const Evaluation& eager) {
  for (size_t i = 0; i < eager.outputs.size() && !eager.differentiated.empty(); ++i) {
    if (eager.place_of(i).role == Place::Role::result && is_inexact(eager.outputs[i].dtype()))
      return true;
  }
  return false;
}

}  // namespace

EagerRun evaluate_unrolled(const Executor& executor, const EagerJob& job, const Inputs& inputs,
                           bool schemas, Upstream upstream) {
  const Case& c = job.c;
  if (is_one_call(c)) return executor.evaluate(job, inputs, schemas);
  if (c.backward && c.backward->upstream != Upstream::each) upstream = c.backward->upstream;
  const auto run_with = [&](const std::vector<std::string>& state) {
    const auto unrolled = std::make_shared<const Unrolled>(unroll(c, state, upstream));
    EagerRun run =
        executor.evaluate({unrolled->flat, job.python, job.precision, job.budget}, inputs, schemas);
    run.unrolled = {unrolled, &unrolled->flat};
    run.evaluation.places = places_of(c, *unrolled, run.evaluation);
    run.evaluation.upstream = upstream;
    return run;
  };
  EagerRun run = run_with({});
  // Only a run shows which weights are state, to be compared after every call.
  const std::vector<std::string> state = state_in(*run.unrolled, run.evaluation);
  return state.empty() || c.later_calls.empty() ? std::move(run) : run_with(state);
}

bool has_tracked_result(const Evaluation& eager, const Views& views) {
  for (size_t i = 0; i < std::min(views.outputs.size(), eager.places.size()); ++i) {
    if (eager.places[i].role == Place::Role::result && views.outputs[i].tracked) return true;
  }
  return false;
}

Differentiated choose_gradients(Case c, const std::function<EagerRun(const Case&)>& evaluate) {
  if (!c.backward || c.backward->chosen) return {std::move(c)};
  c.backward->chosen = true;
  std::vector<size_t> floats;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const Input& input = c.inputs[i];
    // A model has marked those of its weights that are trained.
    const bool wanted = !input.spec.constant || input.differentiated || !c.backward->marked_weights;
    if (is_inexact(input.spec.type.dtype) && !input.number && wanted) floats.push_back(i);
  }
  std::string refusal;
  bool tracked = false;
  bool cut_off = false;
  const auto accepts = [&](const std::vector<size_t>& places) {
    Case trial = c;
    for (Input& input : trial.inputs) input.differentiated = false;
    for (const size_t place : places) trial.inputs[place].differentiated = true;
    const EagerRun run = evaluate(trial);
    if (run.rejection && refusal.empty()) refusal = run.rejection->outcome.message;
    if (run.rejection) return false;
    tracked = has_tracked_result(run.evaluation, run.evaluation.views);
    cut_off = could_be_tracked(run.evaluation);
    c = std::move(trial);
    return true;
  };
  // PyTorch refuses some, such as a running mean. Halves that it takes are taken whole.
  std::vector<size_t> taken;
  std::vector<std::span<const size_t>> waiting = {floats};
  for (bool first = true; !waiting.empty(); first = false) {
    const std::span<const size_t> part = waiting.back();
    waiting.pop_back();
    std::vector<size_t> more = taken;
    more.insert(more.end(), part.begin(), part.end());
    if (accepts(more)) {
      taken = std::move(more);
    } else if (first && !accepts({})) {
      break;
    } else if (part.size() > 1) {
      waiting.insert(waiting.end(), {part.subspan(part.size() / 2), part.first(part.size() / 2)});
    }
  }
  if (tracked || (cut_off && refusal.empty())) return {std::move(c), "", tracked};
  return {without_backward(std::move(c)), std::move(refusal), false};
}

Differentiated choose_gradients(Case c, Runner& runner, const Backend& backend) {
  const auto evaluate = [&](const Case& trial) {
    auto evaluation = runner.evaluate(trial, backend, true);
    return evaluation ? EagerRun{.evaluation = std::move(*evaluation)} : EagerRun{Rejection()};
  };
  return choose_gradients(std::move(c), evaluate);
}

}  // namespace opcliff
