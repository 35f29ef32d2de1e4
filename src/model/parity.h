#pragma once

#include "model/fidelity.h"
#include "model/state.h"

// The verdict on a whole model and one backend, from runs at the example's sizes, at other sizes
// and in a second call, and from what is known of the graph that stands for the model.
namespace opcliff {

/// A user's model, and all that eager PyTorch alone can tell of it.
struct StudiedModel {
  /// At the sizes of its inputs; and with its dynamic axes, if it has any.
  Model fixed;
  std::optional<Model> symbolic;
  /// Where each output is in the module's result. Empty for an exported program.
  std::vector<std::string> paths;
  Fidelity fidelity;
  ModelState state;
};

StudiedModel study_model(ModelFile& file, const EagerRuns& eager, uint64_t seed);

/// A hash of everything in the subject that a verdict depends on.
std::string content_hash(const StudiedModel& subject);

/// The same model for a backend that holds float32 tensors in `precision`. Export has written the
/// dtype, and its least value for masks, into the graph.
Case narrowed(Case model, Dtype precision);

/// How a backend takes a model.
struct Intake {
  /// The dtype in which it holds float32 tensors.
  Dtype held_in = Dtype::float32;
  /// It starts from torch.export, so a fault of the export is one that its users meet.
  bool exports = true;
};

struct Parity {
  Result result;
  /// The graph that gave the verdict, if that is a failure which one call of it shows.
  std::optional<Model> failing;
};

Parity check_parity(const StudiedModel& subject, const Intake& intake,
                    const std::function<Result(const Case&)>& run_on_backend);

}  // namespace opcliff
