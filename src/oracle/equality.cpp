// Tests for equality. A rounded value may hit the other by chance, which no float64 run does.

#include <cmath>

#include "oracle/choice.h"
#include "oracle/traits.h"

namespace opcliff {
namespace {

/// What operand `place` is tested against, at each of its elements. Nothing if it is broadcast.
std::optional<Tensor> counterpart(const Choice& choice, size_t place, const Tensor& value) {
  Tensor other(Dtype::float64, value.shape());
  if (!compares_for_equality(choice.call) || choice.step.args.size() < 2) return other;
  const Arg& arg = choice.step.args[1 - place];
  if (arg.is<Ref>()) return choice.broadcast(arg, value.shape());
  for (int64_t i = 0; i < other.numel(); ++i) {
    if (const auto* real = arg.get<double>()) other.set(i, *real);
    if (const auto* whole = arg.get<int64_t>()) other.set(i, *whole);
  }
  return other;
}

/// The operand, made equal to its counterpart wherever that is within rounding; if anywhere.
std::optional<Tensor> snapped(const Choice& choice, size_t place, const Ref& ref) {
  const auto recorded = choice.ask({ref});
  if (!recorded || !is_float(recorded->at(0).dtype())) return std::nullopt;
  const Tensor value = copy_of(recorded->at(0));
  const std::vector<double> reach = choice.dispute.meter.reach_of(choice.before({ref}), value);
  const auto other = counterpart(choice, place, value);
  bool changed = false;
  for (int64_t i = 0; other && i < value.numel(); ++i) {
    const double gap = std::fabs(to_double(value.at(i)) - to_double(other->at(i)));
    if (!(gap > 0 && gap <= reach[static_cast<size_t>(i)])) continue;
    value.set(i, to_double(other->at(i)));
    changed = true;
  }
  return changed ? std::optional(value) : std::nullopt;
}

}  // namespace

Nondeterminism allow_equality(const Choice& choice) {
  Nondeterminism nondeterminism;
  for (size_t place = 0; place < std::min<size_t>(choice.step.args.size(), 2); ++place) {
    const auto* ref = choice.step.args[place].get<Ref>();
    const auto equal = ref != nullptr ? snapped(choice, place, *ref) : std::nullopt;
    const auto results = equal ? choice.results({{*ref, *equal}}) : std::nullopt;
    if (!results) continue;
    nondeterminism.merge(
        choice.follow(0, {results->at(0)}, true,
                      "tests values for equality that are within rounding of each other"));
  }
  return nondeterminism;
}

}  // namespace opcliff
