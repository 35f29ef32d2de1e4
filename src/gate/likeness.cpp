#include "gate/likeness.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "graph/case.h"
#include "known/condition.h"

namespace opcliff {
namespace {

bool has_operators_of(const Json& a, const Json& b) {
  const auto stands_for = [](const Json& finding, const std::string& own,
                             const std::string& other) {
    const Json siblings =
        finding.value("failing_siblings", Json::object()).value(own, Json::array());
    return std::ranges::count(siblings, Json(other)) > 0;
  };
  return std::ranges::equal(a.at("ops"), b.at("ops"), [&](const Json& left, const Json& right) {
    const std::string one(base_name(left.get_ref<const std::string&>()));
    const std::string other(base_name(right.get_ref<const std::string&>()));
    return one == other || stands_for(a, one, other) || stands_for(b, other, one);
  });
}

Json manner_of(const Json& finding) {
  const Json& result = finding.at("result");
  const Json& mismatch = result.at("mismatch");
  const Json kind = mismatch.is_null() ? Json() : mismatch.at("kind");
  return Json::array(
      {finding.at("verdict"), result.at("signal"), kind == "nonfinite" ? Json("values") : kind});
}

bool overlaps(const Condition& a, const Condition& b) {
  const bool shares_a_value = std::ranges::find_first_of(a.values, b.values) != a.values.end();
  return a.quantity == b.quantity && a.name == b.name && (shares_a_value || a.values.empty()) &&
         a.modulus == b.modulus && a.remainders == b.remainders &&
         a.min.value_or(0) <= b.max.value_or(INT64_MAX) &&
         b.min.value_or(0) <= a.max.value_or(INT64_MAX);
}

/// Whether `other` needs all that `finding` does. Reduction ends on any dtype that fails, and on
/// any small size, so those conditions come and go between two studies of one fault.
bool needs_are_shared(const Json& finding, const Json& other) {
  return std::ranges::all_of(finding.at("conditions"), [&](const Json& json) {
    const Condition own = condition_from_json(json);
    bool probed = false;
    for (const Json& each : other.at("conditions")) {
      const Condition theirs = condition_from_json(each);
      if (overlaps(own, theirs)) return true;
      probed = probed || (own.quantity == theirs.quantity && own.name == theirs.name);
    }
    const bool incidental =
        own.quantity == Condition::Quantity::dtype || (own.min && !own.max && *own.min <= 4);
    const bool unstudied = other.at("conditions").empty() && !other.value("complete", true);
    return !probed && (incidental || unstudied);
  });
}

}  // namespace

bool is_same_finding(const Json& a, const Json& b) {
  return manner_of(a) == manner_of(b) && has_operators_of(a, b) && needs_are_shared(a, b) &&
         needs_are_shared(b, a);
}

}  // namespace opcliff
