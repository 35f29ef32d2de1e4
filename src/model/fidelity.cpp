#include "model/fidelity.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/calls.h"
#include "graph/sweep.h"
#include "model/state.h"

namespace opcliff {
namespace {

/// How the graph compares with the calls of one recording.
struct Agreement {
  /// The worst, if any call differs.
  std::optional<Judgement> difference;
  std::vector<std::string> uncompared;
};

/// The call's outputs, and then what it left in each input that the graph wrote to.
std::vector<Tensor> expected_of(const RecordedCall& call, const Case& c, const Evaluation& graph) {
  std::vector<Tensor> expected = call.outputs;
  size_t place = graph.outputs.size() - graph.mutated.size();
  for (const std::string& name : graph.mutated) {
    const Tensor& own = graph.outputs[place++];
    const Input& input = *find_input(c, name);
    const Place written_in = place_of_written(c, name);
    // What the first of two calls wrote to its own inputs was compared in that call by itself.
    if (call.second && !input.spec.constant && written_in.call == 0) {
      expected.push_back(own);
      continue;
    }
    const auto written = call.written.find(written_in.of);
    expected.push_back(written != call.written.end() ? written->second : input_values(input, 0));
  }
  return expected;
}

std::string place_of(const RecordedCall& call, const Case& graph) {
  if (call.second) return "in a second call: ";
  return call.sample > 0 ? sample_prefix(graph, call.sample) : "";
}

void compare_call(const Model& model, const RecordedCall& call, const EagerRuns& eager,
                  Agreement& agreement) {
  Case c = at_sample(model.graph, call.sample);
  // At other sizes, the module was given tensors that share nothing.
  for (Input& input : c.inputs) {
    if (call.sample > 0) input.storage.clear();
  }
  if (call.second) {
    const auto results = static_cast<ptrdiff_t>(c.outputs.size());
    c = unroll(with_second_call(c, {})).flat;
    c.outputs.erase(c.outputs.begin(), c.outputs.begin() + results);
  }
  const auto expected = [&](const Evaluation& graph) {
    for (const auto& [name, values] : call.written) {
      if (call.second || call.sample > 0 || std::ranges::count(graph.mutated, name) > 0) continue;
      agreement.uncompared.push_back(
          model.labels.at(name) +
          ", which the model writes to and its graph does not (write to it in place, with copy_)");
    }
    return expected_of(call, c, graph);
  };
  std::optional<Judgement> found = call.difference.empty()
                                       ? eager.compare(c, expected)
                                       : std::optional(Judgement{Verdict::wrong, call.difference});
  const std::string place = place_of(call, model.graph);
  if (found && found->verdict == Verdict::pass) return;
  if (!found || !is_fault(found->verdict)) {
    agreement.uncompared.push_back(
        fmt::format("the model with its graph ({}{})", place,
                    found ? found->message : "eager PyTorch cannot run the graph"));
  } else if (!agreement.difference || found->verdict < agreement.difference->verdict) {
    found->message.insert(0, place);
    agreement.difference = std::move(found);
  }
}

Agreement agreement_with(const Model& model, const Recording& recording, const EagerRuns& eager) {
  Agreement agreement{std::nullopt, recording.uncompared};
  for (const RecordedCall& call : recording.calls) {
    if (call.sample < samples_of(model.graph)) compare_call(model, call, eager, agreement);
  }
  return agreement;
}

}  // namespace

Fidelity check_fidelity(const Model& model, const std::optional<Recording>& of_module,
                        const std::function<std::optional<Recording>()>& of_program,
                        const EagerRuns& eager) {
  Fidelity fidelity{std::nullopt, model.uncompared};
  if (of_module) {
    Agreement own = agreement_with(model, *of_module, eager);
    std::ranges::move(own.uncompared, std::back_inserter(fidelity.uncompared));
    if (!own.difference) return fidelity;
    fidelity.export_fault = std::move(own.difference);
  }
  const std::optional<Recording> exported = of_program();
  if (!exported) return fidelity;
  Agreement copied = agreement_with(model, *exported, eager);
  if (!of_module) std::ranges::move(copied.uncompared, std::back_inserter(fidelity.uncompared));
  if (copied.difference) {
    fidelity.export_fault.reset();
    fidelity.uncompared.push_back(
        fmt::format("the model itself, as opcliff's own copy of it gives other results ({})",
                    copied.difference->message));
  }
  return fidelity;
}

}  // namespace opcliff
