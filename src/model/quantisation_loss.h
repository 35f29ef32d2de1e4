#pragma once

#include "model/eager.h"
#include "worker/model_file.h"

// What quantisation costs in eager mode, before any backend runs. It is the scheme's loss, and has
// no part in a verdict.
namespace opcliff {

struct LayerLoss {
  /// A module's path, or "output 0".
  std::string layer;
  /// The ratio of the float values' power to that of the error, in dB. Infinite if there is none.
  double sqnr = 0;
};

/// Of some layers, evenly spread, and then of the outputs. Layers are matched by their modules.
std::vector<LayerLoss> measure_loss(const Model& quantised, const Model& floats,
                                    const EagerRuns& eager);

/// `graph` is what a quantiser made of the model. A step gets the site of the one that it was.
Model as_quantised(const Model& floats, Case graph);

/// The model with each value passed on in place of its quantised form. Its weights stay as they
/// are.
Model without_activation_steps(Model quantised);

/// `against` says what the losses are measured against.
std::string loss_text(const std::vector<LayerLoss>& losses, std::string_view against);

}  // namespace opcliff
