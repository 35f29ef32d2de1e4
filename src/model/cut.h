#pragma once

#include "reduce/prober.h"

namespace opcliff {

/// Places among a model's steps.
using Part = std::set<size_t>;

/// Makes cases of parts of a model. What a part reads from the rest is recorded in eager mode, and
/// what the rest reads from it is an output. So the steps inside have the readers that they have
/// in the model, and fuse as they do there.
class Cutter {
 public:
  /// `shapes` is the model's trace.
  Cutter(Prober& prober, const Case& model, const Evaluation& shapes);

  Part whole() const;
  /// The part with the steps of `among` that feed it, up to `depth` steps back.
  Part with_producers(Part part, const Part& among, size_t depth) const;
  /// Nothing if eager PyTorch fails on the steps before it, or nothing reads it.
  std::optional<Case> cut(Part part) const;

 private:
  bool gives_tensors(size_t step) const;
  /// Adds the inputs that stand for the rest of the model. False if they cannot be had.
  bool record(const Part& part, Case& piece) const;

  Prober& prober_;
  const Case& model_;
  const Evaluation& shapes_;
  std::map<std::string, size_t> places_;
  /// The inputs and steps that depend on weights alone.
  std::set<std::string> constants_;
};

}  // namespace opcliff
