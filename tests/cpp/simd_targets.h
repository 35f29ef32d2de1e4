#pragma once

#include <hwy/targets.h>

namespace opcliff {

/// Calls `check` once with dispatch held to each SIMD target that this processor has.
template <class Check>
void on_every_simd_target(Check check) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    check(hwy::TargetName(target));
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace opcliff
