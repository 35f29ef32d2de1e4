#include "model/quantisation_loss.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "graph/edit.h"
#include "graph/libraries.h"
#include "ops/operator.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr size_t kMostLossLayers = 12, kMostLossOutputs = 3;

struct Layer {
  std::string module, last_step;
};

/// Each module that has steps of its own, in the order of its last one.
std::vector<Layer> layers_of(const Model& model) {
  std::vector<Layer> layers;
  for (const Step& step : model.graph.steps) {
    const auto site = model.sites.find(step.name);
    const auto trace = model.shapes.steps.find(step.name);
    const bool one_tensor = trace == model.shapes.steps.end() ||
                            (!trace->second.several && trace->second.results.size() == 1);
    if (site == model.sites.end() || site->second.module.empty() || is_of_quantisation(step.op) ||
        !one_tensor) {
      continue;
    }
    std::erase_if(layers, [&](const Layer& each) { return each.module == site->second.module; });
    layers.push_back({site->second.module, step.name});
  }
  return layers;
}

/// A quantiser folds a norm into the layer before it, which then gives what the norm did.
std::string past_folded_norm(const Model& floats, const std::string& step,
                             const std::vector<Layer>& kept) {
  for (const Step& reader : floats.graph.steps) {
    const std::vector<Ref> operands = refs_of(reader);
    if (!operands.empty() && operands[0].name == step &&
        ops::row_of(reader.op).sum.length == ops::Length::batch_norm &&
        std::ranges::count(kept, floats.sites.at(reader.name).module, &Layer::module) == 0 &&
        !floats.shapes.steps.at(reader.name).several) {
      return reader.name;
    }
  }
  return step;
}

std::optional<double> sqnr_of(const Tensor& quantised, const Tensor& floats) {
  if (!is_float(floats.dtype()) || quantised.type() != floats.type()) return std::nullopt;
  double signal = 0;
  double noise = 0;
  for (int64_t i = 0; i < floats.numel(); ++i) {
    const double right = to_double(floats.at(i));
    const double error = to_double(quantised.at(i)) - right;
    if (!std::isfinite(error)) continue;
    signal += right * right;
    noise += error * error;
  }
  return noise == 0 ? INFINITY : 10 * std::log10(signal / noise);
}

}  // namespace

std::vector<LayerLoss> measure_loss(const Model& quantised, const Model& floats,
                                    const EagerRuns& eager) {
  const std::vector<Layer> originals = layers_of(floats);
  std::vector<Layer> layers = layers_of(quantised);
  std::erase_if(layers, [&](const Layer& each) {
    return std::ranges::count(originals, each.module, &Layer::module) == 0;
  });
  std::vector<std::string> names;
  std::vector<Ref> own_steps;
  std::vector<Ref> float_steps;
  const size_t shown = std::min(kMostLossLayers, layers.size());
  for (size_t i = 1; i <= shown; ++i) {
    const Layer& layer = layers[i * layers.size() / shown - 1];
    const Layer& original = *std::ranges::find(originals, layer.module, &Layer::module);
    names.push_back(layer.module);
    own_steps.push_back({layer.last_step});
    float_steps.push_back({past_folded_norm(floats, original.last_step, layers)});
  }
  for (size_t i = 0; i < std::min(kMostLossOutputs, floats.graph.outputs.size()); ++i)
    names.push_back(fmt::format("output {}", i));
  Case on_same_inputs = floats.graph;
  for (Input& input : on_same_inputs.inputs) {
    const Input* own = find_input(quantised.graph, input.name);
    if (own != nullptr && !input.spec.constant) input.spec = own->spec;
  }
  const auto got = eager.evaluate(observing(quantised.graph, own_steps));
  const auto right = eager.evaluate(observing(on_same_inputs, float_steps));
  std::vector<LayerLoss> losses;
  for (size_t i = 0; got && right && i < std::min(names.size(), got->outputs.size()); ++i) {
    if (const auto sqnr = sqnr_of(got->outputs[i], right->outputs[i]))
      losses.push_back({names[i], *sqnr});
  }
  return losses;
}

Model as_quantised(const Model& floats, Case graph) {
  const auto by_operator = [](const Case& c) {
    std::map<std::string_view, std::vector<std::string>> names;
    for (const Step& step : c.steps) names[plain_name(base_name(step.op))].push_back(step.name);
    return names;
  };
  Model model{std::move(graph)};
  auto before = by_operator(floats.graph);
  for (const auto& [op, names] : by_operator(model.graph)) {
    for (size_t i = 0; names.size() == before[op].size() && i < names.size(); ++i) {
      const std::string& was = before[op][i];
      model.sites[names[i]] = floats.sites.at(was);
      model.shapes.steps[names[i]] = floats.shapes.steps.at(was);
    }
  }
  return model;
}

Model without_activation_steps(Model quantised) {
  Case& c = quantised.graph;
  for (const Step& step : std::vector(c.steps)) {
    const std::vector<Ref> operands = refs_of(step);
    const Step* source = operands.empty() ? nullptr : find_step(c, operands[0].name);
    if (is_of_quantisation(step.op) && source != nullptr &&
        ops::row_of(source->op).has(ops::kQuantises) && !ops::row_of(step.op).has(ops::kQuantises))
      redirect(c, {step.name}, refs_of(*source).at(0));
  }
  return quantised;
}

std::string loss_text(const std::vector<LayerLoss>& losses, std::string_view against) {
  std::string text;
  for (const LayerLoss& loss : losses) {
    if (loss.sqnr == INFINITY) continue;
    const auto length = static_cast<size_t>(std::clamp(loss.sqnr / 3, 0.0, 20.0));
    text += fmt::format("  {:5.1f} dB  {:<20}  {}\n", loss.sqnr, std::string(length, '#'),
                        one_line(loss.layer, 100));
  }
  if (text.empty())
    return "the scheme's own loss is not known; give the float model with --float\n";
  return fmt::format("the scheme's own loss, which is no backend's fault, as SQNR against {}:\n{}",
                     against, text);
}

}  // namespace opcliff
