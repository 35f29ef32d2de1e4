#include "finding/fault.h"

#include <algorithm>

#include "graph/values.h"

namespace opcliff {

bool fails_to_convert(const Result& result) {
  return result.verdict == Verdict::error && result.stage < Stage::load;
}

int urgency(const Result& result, const Case& c) {
  if (result.verdict == Verdict::crash) return 0;
  if (result.verdict == Verdict::hang) return 2;
  if (fails_to_convert(result)) return kLeastUrgent;
  int level = result.mismatch && result.mismatch->kind != Mismatch::Kind::dtype ? 1 : 3;
  for (const Input& input : c.inputs) {
    if (numel(input.spec.type.shape) == 0) level = std::max(level, 3);
    for (const std::string& each : extreme_classes(input)) {
      level =
          std::max(level, each == "nan" || is_integer(input.spec.type.dtype) ? 3 : kLeastUrgent);
    }
  }
  return level;
}

}  // namespace opcliff
