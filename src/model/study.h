#pragma once

#include "model/fidelity.h"
#include "model/state.h"

namespace opcliff {

/// A user's model, and all that eager PyTorch alone can tell of it.
struct StudiedModel {
  /// In its first call, at the sizes of its inputs; and with its dynamic axes, if it has any. If
  /// the model has no graph, `fixed` has inputs and no steps.
  Model fixed;
  std::optional<Model> symbolic;
  /// Where each output is in the module's result. Empty for an exported program.
  std::vector<std::string> paths;
  Fidelity fidelity;
  ModelState state;
  Calling calling;
};

StudiedModel study_model(ModelFile& file, const EagerRuns& eager, const Demands& demands,
                         uint64_t seed);

/// A hash of everything in the subject that a verdict depends on, but for its module's source.
std::string content_hash(const StudiedModel& subject);

/// The same model for a backend that holds float32 tensors in `precision`. Export has written the
/// dtype, and its least value for masks, into the graph.
Case narrowed(Case model, Dtype precision);
void narrow(std::vector<Step>& steps, Dtype precision);

}  // namespace opcliff
