#pragma once

#include "oracle/evaluation.h"
#include "oracle/mismatch.h"
#include "oracle/rules.h"
#include "oracle/verdict.h"

namespace opcliff {

struct Judgement {
  /// `pass`, `imprecise` or `wrong`; or `skipped`, if the outputs differ where several results
  /// are right and there is no way to check them.
  Verdict verdict = Verdict::pass;
  std::string message;
  std::optional<Mismatch> mismatch;
  /// The worst error in noise units. 0 where the outputs were within a few ULP.
  double units = 0;
};

/// Judges a backend's outputs against eager PyTorch's; or against `baseline`'s, if there is one,
/// with the noise still measured on eager PyTorch.
Judgement judge(const Case& c, const Evaluation& eager, const std::vector<Tensor>& got,
                const Rules& rules, Reference& reference,
                const std::vector<Tensor>* baseline = nullptr);

}  // namespace opcliff
