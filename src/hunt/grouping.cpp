#include "hunt/grouping.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "explain/signature.h"
#include "hunt/kin.h"
#include "known/values.h"
#include "support/text.h"

namespace opcliff {
namespace {

std::set<std::string> traits_of(const Case& c) {
  std::set<std::string> traits;
  for (const Input& input : c.inputs) {
    for (std::string& each : extreme_classes(input)) traits.insert(std::move(each));
    traits.emplace(name(input.spec.type.dtype));
    // Reduction moves to float32 where it can, so that stands for any float.
    if (is_float(input.spec.type.dtype)) traits.emplace("float32");
    if (numel(input.spec.type.shape) == 0) traits.emplace("empty");
    if (!input.sweep.empty()) traits.emplace("symbolic");
  }
  return traits;
}

/// What reduction could not take away is needed, even where no condition says so: a large size,
/// and, until conditions have been looked for, dtypes and special values.
bool could_meet(const KnownFault& fault, const Case& c) {
  if (input_bytes(fault.reduced) > std::max<int64_t>(input_bytes(c), 1 << 10) * 64) return false;
  std::set<std::string> needed = traits_of(fault.reduced);
  // Reduction tries another float dtype only on a small case.
  if (input_bytes(fault.reduced) > 1 << 12) {
    for (const char* dtype : {"float16", "bfloat16", "float64"}) needed.erase(dtype);
  }
  return fault.bounded || std::ranges::includes(traits_of(c), needed);
}

/// The special inputs that reduction could not take away.
std::set<std::string> triggers_of(const Case& c) {
  std::set<std::string> triggers = traits_of(c);
  std::erase_if(triggers, [](const std::string& trait) {
    return trait != "nan" && trait != "infinite" && trait != "empty";
  });
  return triggers;
}

/// An infinity and a NaN are one trigger where both lose a NaN of the result, or both make one.
bool shows_same_nan(const KnownFault& fault, const std::set<std::string>& triggers, const Case& c,
                    const Result& result) {
  const auto is_nonfinite = [](const std::set<std::string>& traits) {
    return traits.contains("nan") || traits.contains("infinite");
  };
  const auto& own = fault.result.mismatch;
  const auto& other = result.mismatch;
  return own && other && is_nonfinite(triggers) && is_nonfinite(traits_of(c)) &&
         ((own->got == "nan" && other->got == "nan") ||
          (own->expected == "nan" && other->expected == "nan"));
}

constexpr std::string_view kSaturates = "8 bits saturate";
constexpr std::string_view kWraps = "int64 in 32 bits";

bool has_dtype(const Case& c, std::initializer_list<Dtype> dtypes) {
  return std::ranges::any_of(c.inputs, [&](const Input& input) {
    return std::ranges::count(dtypes, input.spec.type.dtype) > 0;
  });
}

/// "float32 for 16-bit[]": alike for both 16-bit floats, for all narrow integers, and for all
/// shapes but a scalar's.
std::string dtype_symptom(const Mismatch& mismatch) {
  const auto kind = [](const std::string& type) -> std::string {
    const std::string dtype = type.substr(0, type.find('['));
    if (dtype.ends_with("float16")) return "16-bit";
    return contains(dtype, "int") && dtype != "int64" ? "narrow" : dtype;
  };
  const bool scalar = mismatch.expected.ends_with("[]") && contains(mismatch.expected, "float");
  return kind(mismatch.got) + " for " + kind(mismatch.expected) + (scalar ? "[]" : "");
}

/// A failure that comes from how a backend holds a dtype, whatever the operator. Empty if none.
std::string type_symptom(const Case& c, const Result& result) {
  if (!result.mismatch) return {};
  const Mismatch& mismatch = *result.mismatch;
  if (mismatch.kind == Mismatch::Kind::dtype) return dtype_symptom(mismatch);
  if (mismatch.kind != Mismatch::Kind::values) return {};
  const double got = std::fabs(std::strtod(mismatch.got.c_str(), nullptr));
  const double expected = std::fabs(std::strtod(mismatch.expected.c_str(), nullptr));
  // A few roundings to float32 are about 2^30 units of float64. An exact result has no unit.
  const bool slight = mismatch.units < 0x1p36 || mismatch.error < 0x1p-20 * expected;
  if (slight && has_dtype(c, {Dtype::float64, Dtype::complex128})) return "float64 in 32 bits";
  const bool whole = mismatch.expected.find_first_not_of("-0123456789") == std::string::npos;
  if (contains(" 255 127 -128 ", " " + mismatch.got + " ") &&
      has_dtype(c, {Dtype::int8, Dtype::uint8}))
    return std::string(kSaturates);
  if (whole && got <= 0x1p31 && expected > 0x1p31) return std::string(kWraps);
  return whole && expected > 0x1p24 && mismatch.error < 0x1p-22 * expected ? "integers as floats"
                                                                           : "";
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

bool is_akin(const KnownFault& fault, const Case& c, const Evaluation& shapes,
             const Result& result) {
  const std::string symptom = type_symptom(fault.reduced, fault.result);
  if (!symptom.empty() && symptom == type_symptom(c, result)) return true;
  // What is compared or sorted after it has wrapped is wrong in any way.
  const auto is_wide = [](const Input& input) {
    return input.spec.type.dtype == Dtype::int64 && !extreme_classes(input).empty();
  };
  if (symptom == kWraps && result.mismatch && std::ranges::any_of(c.inputs, is_wide)) return true;
  const bool of_values = result.mismatch && result.mismatch->kind == Mismatch::Kind::values;
  if (symptom == kSaturates && of_values && has_dtype(c, {Dtype::int8, Dtype::uint8})) return true;
  KnownFault wider = fault;
  const std::set<std::string> triggers = triggers_of(fault.reduced);
  const bool swapped = shows_same_nan(fault, triggers, c, result);
  wider.bounded = wider.bounded || swapped;
  const bool special = swapped || (fault.result.mismatch && !triggers.empty() &&
                                   std::ranges::includes(traits_of(c), triggers));
  for (const Step& step : fault.reduced.steps) {
    const std::string op(base_name(step.op));
    for (std::string& glob : namesakes(stem(step))) wider.siblings.emplace(op, std::move(glob));
    if (!special) continue;
    for (std::string& glob : cousins(stem(step))) wider.siblings.emplace(op, std::move(glob));
  }
  const std::vector<Step>& steps = fault.reduced.steps;
  if (steps.size() == 3 && steps[1].op != steps[0].op && steps[1].op != steps[2].op) {
    // A fusion of two operators is often made through whatever lies between them. The smallest
    // size that shows it then depends on that.
    wider.siblings.emplace(base_name(steps[1].op), "*");
    std::erase_if(wider.conditions, [](const Condition& each) {
      return each.quantity <= Condition::Quantity::product && each.min && *each.min <= 64;
    });
  }
  if (special) {
    // The sizes and arguments that it takes to show a lost NaN differ from one cousin to the next.
    std::erase_if(wider.conditions, [](const Condition& each) {
      return each.quantity != Condition::Quantity::dtype;
    });
  }
  return is_instance(wider, c, shapes, result);
}

}  // namespace opcliff
