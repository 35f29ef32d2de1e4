#include "hunt/grouping.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "explain/signature.h"
#include "known/values.h"

namespace opcliff {
namespace {

std::set<std::string> traits_of(const Case& c) {
  std::set<std::string> traits;
  for (const Input& input : c.inputs) {
    for (std::string& each : extreme_classes(input)) traits.insert(std::move(each));
    traits.emplace(name(input.spec.type.dtype));
    if (numel(input.spec.type.shape) == 0) traits.emplace("empty");
    if (!input.sweep.empty()) traits.emplace("symbolic");
  }
  return traits;
}

/// What reduction could not take away is needed, even where no condition says so: a large size,
/// and, until conditions have been looked for, dtypes and special values.
bool could_meet(const KnownFault& fault, const Case& c) {
  if (input_bytes(fault.reduced) > std::max<int64_t>(input_bytes(c), 1 << 10) * 64) return false;
  return fault.bounded || std::ranges::includes(traits_of(c), traits_of(fault.reduced));
}

}  // namespace

KnownFault known_fault(const Finding& finding) {
  return {{finding.reduced, finding.conditions, finding.failing_siblings},
          finding.result,
          finding.depth != Depth::reduced};
}

KnownFault known_fault(Case reduced, const Json& facts) {
  KnownFault fault{{std::move(reduced)}, result_from_json(facts.at("result"))};
  for (const Json& each : facts.at("conditions"))
    fault.conditions.push_back(condition_from_json(each));
  for (const auto& [op, siblings] : facts.at("failing_siblings").items()) {
    for (const Json& sibling : siblings) fault.siblings.emplace(op, sibling);
  }
  return fault;
}

bool is_instance(const KnownFault& fault, const Case& c, const Evaluation& shapes,
                 const Result& result) {
  const auto is_of_values = [](const Result& each) {
    return each.mismatch && each.mismatch->bad > 0;
  };
  // Later steps turn wrong values into NaN, and back.
  const bool alike =
      same_fault(fault.result, result) || (fault.result.verdict == result.verdict &&
                                           is_of_values(fault.result) && is_of_values(result));
  return alike && could_meet(fault, c) &&
         !find_matches(fault, c, shapes, Match::lenient, 1).empty();
}

}  // namespace opcliff
