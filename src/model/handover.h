#pragma once

#include "model/study.h"

// A backend is given the user's model as itself: the module, or the exported program with all its
// steps. The oracle knows more of a graph than of a module, such as where a tie leaves a choice. So
// it judges by the graph wherever eager PyTorch shows that the module does what the graph does, and
// by the module elsewhere.

namespace opcliff {

/// How a backend takes a model.
struct Intake {
  /// The dtype in which it holds float32 tensors.
  Dtype held_in = Dtype::float32;
  /// It starts from torch.export, so a fault of the export is one that its users meet.
  bool exports = true;
  std::function<Result(const Case&)> run;
  /// Runs a case on eager PyTorch as a backend, in that dtype.
  std::function<Result(const Case&)> run_eagerly;
  /// It runs a file that was made elsewhere, so nothing is exported.
  bool has_file = false;
};

/// One run of the user's model on a backend.
struct Handover {
  Result result;
  /// What was run, if that was not the model's graph alone.
  std::optional<Case> itself;
  /// What a pass does not cover. Or else, what the user should know of how it came about.
  std::string uncompared, remark;
};

/// Runs the model, called as `form.graph` is. That graph is narrowed already.
Handover hand_over(const Model& form, const Calling& calling, const Intake& intake);

/// What the step of a user's module has before the names of its weights.
inline constexpr std::string_view kModulePrefix = "model.module.";

}  // namespace opcliff
