// Whether two findings are of one fault.

#include <algorithm>

#include "finding/places.h"
#include "finding/sameness.h"

namespace opcliff {
namespace {

bool has_operators_of(const Fault& a, const Fault& b) {
  const auto stands_for = [](const Fault& fault, std::string_view own, std::string_view other) {
    return std::ranges::any_of(fault.siblings, [&](const auto& each) {
      return each.first == own && each.second == other;
    });
  };
  return std::ranges::equal(
      a.reduced.steps, b.reduced.steps, [&](const Step& left, const Step& right) {
        // A kernel's file may lie elsewhere on another machine.
        if (left.kernel && right.kernel) return left.name == right.name;
        const std::string_view one = base_name(target_of(left));
        const std::string_view other = base_name(target_of(right));
        return one == other || stands_for(a, one, other) || stands_for(b, other, one);
      });
}

auto manner_of(const Result& result) {
  std::optional<Mismatch::Kind> kind;
  if (result.mismatch) kind = result.mismatch->kind;
  if (kind == Mismatch::Kind::nonfinite) kind = Mismatch::Kind::values;
  return std::tuple(result.verdict, result.signal, kind,
                    result.mismatch && !result.mismatch->where.gradient_of.empty());
}

bool overlaps(const Condition& a, const Condition& b) {
  const bool shares_a_value = std::ranges::find_first_of(a.values, b.values) != a.values.end();
  return a.quantity == b.quantity && a.name == b.name && (shares_a_value || a.values.empty()) &&
         a.modulus == b.modulus && a.remainders == b.remainders &&
         a.min.value_or(0) <= b.max.value_or(INT64_MAX) &&
         b.min.value_or(0) <= a.max.value_or(INT64_MAX);
}

/// Whether `other` needs all that `fault` does. Reduction ends on any dtype that fails, and on
/// any small size, so those conditions come and go between two studies of one fault.
bool needs_are_shared(const Fault& fault, const Fault& other) {
  return std::ranges::all_of(fault.conditions, [&](const Condition& own) {
    bool probed = false;
    for (const Condition& theirs : other.conditions) {
      if (overlaps(own, theirs)) return true;
      probed = probed || (own.quantity == theirs.quantity && own.name == theirs.name);
    }
    const bool incidental =
        own.quantity == Condition::Quantity::dtype || (own.min && !own.max && *own.min <= 4);
    return !probed && (incidental || !other.is_bounded());
  });
}

/// Conditions that merely overlap may be those of a new fault, or of one that has spread.
bool meet_each_other(const Fault& a, const Fault& b) {
  const auto meets = [](const Fault& fault, const Fault& other) {
    Pattern pattern = fault;
    for (const auto& [op, sibling] : other.siblings) pattern.siblings.emplace(sibling, op);
    // Two reductions of one fault end on different small sizes, and on different ordinary values.
    std::erase_if(pattern.conditions, [](const Condition& each) {
      return each.quantity == Condition::Quantity::value_class ||
             (each.min && !each.max && *each.min <= 4);
    });
    Evaluation untraced;
    for (const Step& step : other.reduced.steps) untraced.steps.try_emplace(step.name);
    return !places_of(pattern, other.reduced, untraced).empty();
  };
  return meets(a, b) && meets(b, a);
}

}  // namespace

Sameness sameness(const Fault& known, const Fault& other) {
  if (manner_of(known.result) != manner_of(other.result) || !has_operators_of(known, other) ||
      !needs_are_shared(known, other) || !needs_are_shared(other, known))
    return Sameness::different;
  const bool same = known.has_case() && other.has_case() && meet_each_other(known, other);
  return same ? Sameness::same : Sameness::akin;
}

}  // namespace opcliff
