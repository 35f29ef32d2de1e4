#pragma once

#include "model/model.h"
#include "run/pool.h"

// What a model's values are like in eager mode, step by step.
namespace opcliff {

/// One step in a lower precision, against itself in float32.
struct Drift {
  std::string step;
  /// The norm of the difference, over that of the result.
  double error = 0;
  /// The largest magnitude in float32.
  double largest = 0;
  bool overflows = false;
};

/// For each step that gives floats, in order. Empty if eager PyTorch cannot run it so.
std::vector<Drift> measure_drift(WorkerPool& pool, const std::string& python, const Budget& budget,
                                 const Case& model, Dtype precision);

/// The model's distinct operators, and pairs in which one is the only reader of another, at their
/// real shapes. Values are drawn from the ranges that they have in the model. Throws Error.
std::vector<Case> harvest(WorkerPool& pool, const std::string& python, const Budget& budget,
                          const Model& model);

}  // namespace opcliff
