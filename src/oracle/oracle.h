#pragma once

#include "backend/rules.h"
#include "oracle/evaluation.h"
#include "oracle/other_values.h"
#include "result/mismatch.h"
#include "result/verdict.h"

namespace opcliff {

struct Judgement {
  /// `pass`, `inconclusive`, `imprecise` or `wrong`.
  Verdict verdict = Verdict::inconclusive;
  std::string message;
  std::optional<Mismatch> mismatch;
  /// The worst error in noise units. 0 where the outputs were within a few ULP.
  double units = 0;
  /// It is `inconclusive` only because these values give the check no power, and nothing in the
  /// result looks wrong. So a pass on other values is a pass.
  bool powerless = false;
  /// Values on which the program may show a fault that its rounding hides here, best first.
  std::vector<OtherValues> worth_trying;
  /// The outputs that are random, and would not come out the same twice.
  std::vector<size_t> varying;
};

/// Judges a backend's outputs against eager PyTorch's; or against `baseline`'s, if there is one,
/// with the noise still measured on eager PyTorch. Nothing else in the engine gives a `pass`.
Judgement judge(const Case& c, const Evaluation& eager, const std::vector<Tensor>& got,
                const Rules& rules, Reference& reference,
                const std::vector<Tensor>* baseline = nullptr);

}  // namespace opcliff
