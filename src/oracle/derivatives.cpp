#include "oracle/derivatives.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "oracle/kinks.h"
#include "oracle/limits.h"
#include "oracle/traits.h"

namespace opcliff {
namespace {

/// Whether a result of the call, or an input that is differentiated, has such a value.
bool forward_holds(const Dispute& dispute, bool (*test)(double)) {
  const int call = dispute.eager.place_of(dispute.output).call;
  for (size_t i = 0; i < dispute.eager.outputs.size(); ++i) {
    const Place place = dispute.eager.place_of(i);
    if (place.call != call || place.role == Place::Role::written) continue;
    const auto values =
        place.role == Place::Role::result ? dispute.eager.outputs[i] : given_values(dispute, place);
    if (values && std::ranges::any_of(reals_in(*values), test)) return true;
  }
  return false;
}

Nondeterminism allow_undefined(const Dispute& dispute) {
  const auto count = static_cast<size_t>(dispute.got.numel());
  const auto is_finite = [](const Tensor& tensor, size_t i) {
    return std::isfinite(std::abs(to_complex(tensor.at(static_cast<int64_t>(i)))));
  };
  const bool has_nan = forward_holds(dispute, [](double x) { return std::isnan(x); });
  const bool has_infinity = forward_holds(dispute, [](double x) { return std::isinf(x); });
  Nondeterminism undefined{std::vector<bool>(count), std::vector<bool>(count),
                           "there is no derivative at a NaN, an infinity or a pole"};
  for (size_t i = 0; i < count; ++i) {
    undefined.right[i] = !is_finite(dispute.expected(), i);
    undefined.open[i] = has_nan || (has_infinity && !is_finite(dispute.got, i));
  }
  // Any value is right there. But if that is all there is, nothing has been checked.
  if (std::ranges::count(undefined.right, false) == 0) std::swap(undefined.right, undefined.open);
  if (std::ranges::count(undefined.open, false) == 0) undefined.right.clear();
  return undefined;
}

}  // namespace

bool is_normalised_away(const Dispute& dispute) {
  if (dispute.eager.place_of(dispute.output).role != Place::Role::gradient) return false;
  const auto normalises = [&](const Step* step) {
    return std::ranges::any_of(dispute.eager.steps.at(step->name).calls, [](const Call& call) {
      const Terms terms = arithmetic_of(call).terms;
      return terms == Terms::deviations || terms == Terms::exponentials;
    });
  };
  const auto is_within = [](const Tensor& tensor, double limit) {
    return std::ranges::all_of(reals_in(tensor), [&](double x) { return std::fabs(x) <= limit; });
  };
  if (!is_within(dispute.got, share_of_rounding(dispute)) ||
      std::ranges::none_of(dispute.lineage.steps, normalises)) {
    return false;
  }
  const auto truth =
      dispute.reference.precise(dispute.c, dispute.meter.undisturbed(), dispute.eager.mutated);
  return truth && truth->size() > dispute.output &&
         is_within(truth->at(dispute.output), kNudgeShare);
}

bool cancels_out(const Dispute& dispute) {
  const Evaluation& eager = dispute.eager;
  const Place own = eager.place_of(dispute.output);
  if (own.role != Place::Role::gradient) return false;
  double scale = 0;
  for (size_t i = 0; i < eager.outputs.size(); ++i) {
    if (eager.place_of(i).role != own.role || eager.place_of(i).call != own.call) continue;
    const std::vector<double> values = reals_in(eager.outputs[i]);
    const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
    const double typical = std::sqrt(squares / static_cast<double>(values.size()));
    if (std::isfinite(typical)) scale = std::max(scale, typical);
  }
  const auto is_slight = [limit = scale * std::sqrt(epsilon(dispute.lineage.precision))](double x) {
    return std::fabs(x) <= limit;
  };
  return std::ranges::all_of(reals_in(dispute.got), is_slight) &&
         std::ranges::all_of(reals_in(dispute.expected()), is_slight);
}

Nondeterminism allow_derivatives(const Dispute& dispute) {
  Nondeterminism allowed = allow_undefined(dispute);
  const bool kinked = std::ranges::any_of(dispute.lineage.steps, [&](const Step* step) {
    return std::ranges::any_of(dispute.eager.steps.at(step->name).calls, has_kinks);
  });
  if (kinked) allowed.merge({valid_at_kinks(dispute)});
  return allowed;
}

}  // namespace opcliff
