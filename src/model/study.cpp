#include "model/study.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "graph/regions.h"
#include "graph/wire.h"
#include "support/hash.h"

namespace opcliff {
namespace {

/// Gives the graph the first call's arguments as the user has them, and any that it does not read.
Model as_called(Model model, const Calling& calling, const Demands& demands) {
  Case& graph = model.graph;
  for (const Input& given : calling.calls.empty() ? std::vector<Input>() : calling.calls[0]) {
    if (Input* own = find_input(graph, given.name)) {
      own->storage = given.storage;
    } else {
      graph.inputs.push_back(given);
      model.labels[given.name] = "the input " + given.name;
    }
  }
  graph.imports = demands.imports;
  const auto needs_imports = [](const Step* step) { return is_custom(*step); };
  if (std::ranges::any_of(all_steps(graph.steps), needs_imports))
    graph = with_demands(std::move(graph), {.imports = calling.imports});
  return model;
}

void append(std::vector<std::string>& to, const std::vector<std::string>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace

void narrow(std::vector<Step>& steps, Dtype precision) {
  if (precision == Dtype::float32) return;
  const double largest = precision == Dtype::float16 ? 65504 : 0x1.fep127;
  for (Step& step : steps) {
    walk(step, [&](Arg& arg) {
      if (arg == Arg(Dtype::float32)) arg = precision;
      auto* real = arg.get<double>();
      if (real != nullptr && std::fabs(*real) == std::numeric_limits<float>::max()) {
        *real = std::copysign(largest, *real);
      }
    });
  }
}

Case narrowed(Case model, Dtype precision) {
  narrow(model.steps, precision);
  return model;
}

StudiedModel study_model(ModelFile& file, const EagerRuns& eager, const Demands& demands,
                         uint64_t seed) {
  StudiedModel subject{.calling = file.calling()};
  const Calling& calling = subject.calling;
  const bool has_graph = calling.no_graph.empty();
  const auto read = [&](ModelFile::Form form) {
    return as_called(has_graph ? file.read({.form = form, .regions = true}) : Model{{file.id()}},
                     calling, demands);
  };
  subject.fixed = read(ModelFile::Form::fixed_sizes);
  if (has_graph && file.is_symbolic()) subject.symbolic = read(ModelFile::Form::as_is);
  const std::optional<Recording> of_module = file.module_calls();
  if (of_module) subject.paths = of_module->paths;
  if (has_graph) {
    subject.fidelity = check_fidelity(
        subject.symbolic ? *subject.symbolic : subject.fixed, of_module,
        [&] { return file.program_calls(); }, eager);
    subject.state = find_state(subject.fixed.graph, eager, seed);
  } else if (of_module) {
    subject.fidelity.uncompared = of_module->uncompared;
  }
  std::vector<std::string>& uncompared = subject.fidelity.uncompared;
  append(uncompared, calling.uncompared);
  if (of_module && (calling.calls.size() < 2 || calling.module.empty()))
    append(uncompared, of_module->hidden_state);
  return subject;
}

std::string content_hash(const StudiedModel& subject) {
  const auto& fault = subject.fidelity.export_fault;
  const Calling& calling = subject.calling;
  Case calls{.steps = subject.fixed.all_steps, .autocast = calling.autocast};
  for (const std::vector<Input>& call : calling.calls)
    calls.inputs.insert(calls.inputs.end(), call.begin(), call.end());
  return digest(dump(Json::array({content_hash(subject.fixed.graph), content_hash(calls),
                                  subject.symbolic ? content_hash(subject.symbolic->graph) : "",
                                  fault ? fault->message : "", subject.fidelity.uncompared,
                                  subject.paths, subject.state.written, subject.state.untested,
                                  subject.state.second.has_value()})));
}

}  // namespace opcliff
