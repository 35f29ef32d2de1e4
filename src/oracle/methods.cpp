// Results that depend on the method, in ways that PyTorch's documentation leaves open.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "oracle/choice.h"
#include "oracle/traits.h"

namespace opcliff {
namespace {

constexpr std::string_view kUndocumented = "has no documented result for this NaN or infinity";

bool is_finite(const Scalar& value) { return std::isfinite(std::abs(to_complex(value))); }

struct Extent {
  /// These leave NaN out.
  double least = HUGE_VAL, most = -HUGE_VAL;
  bool finite = true, nan = false;
};

Extent extent_of(const Tensor& tensor) {
  const Tensor parts = tensor.parts();
  std::array<double, 1024> block{};
  Extent extent;
  for (int64_t first = 0, count = parts.numel(); first < count; first += std::ssize(block)) {
    const std::span values(block.data(),
                           std::min(block.size(), static_cast<size_t>(count - first)));
    parts.read(first, values);
    for (const double value : values) {
      extent.least = std::min(extent.least, value);
      extent.most = std::max(extent.most, value);
      extent.finite = extent.finite && std::isfinite(value);
      extent.nan = extent.nan || std::isnan(value);
    }
  }
  return extent;
}

bool has_nonfinite(const Tensor& tensor) {
  return is_inexact(tensor.dtype()) && !extent_of(tensor).finite;
}

bool has_nan(const Tensor& tensor) { return is_inexact(tensor.dtype()) && extent_of(tensor).nan; }

/// Where a step's result is open, and what it may then be.
struct Opening {
  /// Takes an element's position.
  std::function<bool(int64_t)> is_open;
  std::function<bool(int64_t, double)> may_be = [](int64_t, double) { return true; };
  int result = 0;
};

/// A step whose operands hold a NaN or an infinity.
struct Special {
  const Choice& choice;
  std::vector<Ref> refs;
  std::vector<Tensor> operands;
  Tensor result;

  /// An argument at each element of the result, whether it is a tensor or a number.
  std::function<double(int64_t)> broadcast(size_t position) const {
    const Arg arg = position < choice.step.args.size() ? choice.step.args[position] : Arg(0.0);
    if (!arg.is<Ref>()) {
      const double number = arg.is<double>()    ? *arg.get<double>()
                            : arg.is<int64_t>() ? static_cast<double>(*arg.get<int64_t>())
                                                : 0;
      return [number](int64_t) { return number; };
    }
    const auto whole = choice.broadcast(arg, result.shape());
    return [whole](int64_t i) { return whole ? to_double(whole->at(i)) : 0; };
  }

  /// The result with a finite number in place of each value that `is_replaced`.
  template <class Test>
  Tensor with(double number, Test is_replaced) const {
    std::map<Ref, Tensor> others;
    for (size_t each = 0; each < refs.size(); ++each) {
      if (!is_inexact(operands[each].dtype())) continue;
      const Tensor other = copy_of(operands[each]);
      for (int64_t i = 0; i < other.numel(); ++i) {
        if (is_replaced(other.at(i))) other.set(i, number);
      }
      others.emplace(refs[each], other);
    }
    const auto results = choice.results(others);
    return results && results->at(0).shape() == result.shape() ? results->at(0) : result;
  }
  Tensor cleaned(double number) const { return with(number, std::not_fn(is_finite)); }

  /// Whether a value is that of a run, to half of the significant bits.
  bool is_near(double value, const Tensor& run, int64_t i) const {
    const double other = to_double(run.at(i));
    return std::fabs(value - other) <=
           std::sqrt(epsilon(choice.dispute.lineage.precision)) * std::max(1.0, std::fabs(other));
  }

  /// Whether an element's plane, which its first axes pick, has such a value in some operand.
  std::function<bool(int64_t)> in_spoilt_plane(size_t axes) const {
    const auto leading = [axes](const Shape& shape) {
      return numel(
          {shape.begin(), shape.begin() + static_cast<ptrdiff_t>(std::min(axes, shape.size()))});
    };
    std::vector<bool> spoilt(static_cast<size_t>(leading(result.shape())));
    for (const Tensor& operand : operands) {
      if (!has_nonfinite(operand)) continue;
      const bool aligned = leading(operand.shape()) == std::ssize(spoilt);
      if (!aligned) spoilt.assign(spoilt.size(), true);
      for (int64_t i = 0; aligned && i < operand.numel(); ++i) {
        if (!is_finite(operand.at(i)))
          spoilt[static_cast<size_t>(i / (operand.numel() / std::ssize(spoilt)))] = true;
      }
    }
    const int64_t width = result.numel() / std::ssize(spoilt);
    return [spoilt, width](int64_t i) { return spoilt[static_cast<size_t>(i / width)]; };
  }
};

Opening open_pointwise(const Special& special) {
  const ops::Nonfinite formula = special.choice.row().nonfinite;
  const auto x = special.broadcast(0);
  if (formula == ops::Nonfinite::sign) {
    if (is_complex(special.result.dtype())) {
      return {[z = special.operands[0]](int64_t i) { return !is_finite(z.at(i)); }};
    }
    // A NaN is passed on, or falls into one of the formula's cases.
    const auto y = special.broadcast(1);
    return {[=](int64_t i) { return std::isnan(x(i)); },
            [=](int64_t i, double got) {
              return std::isnan(got) || got == 0 || std::fabs(got) == 1 || got == y(i);
            }};
  }
  // As in C, only the exponent is open.
  if (formula == ops::Nonfinite::exponent)
    return {.is_open = [=](int64_t i) { return !std::isfinite(x(i)); }, .result = 1};
  if (formula == ops::Nonfinite::floor_division || formula == ops::Nonfinite::rounded_division) {
    // Eager PyTorch follows Python, and the documentation gives this formula too.
    const auto y = special.broadcast(1);
    const Arg* mode = find_kwarg(special.choice.step.kwargs, "rounding_mode");
    const bool floors = mode == nullptr ? formula == ops::Nonfinite::floor_division
                                        : *mode == Arg(std::string("floor"));
    return {[=](int64_t i) { return floors && (std::isinf(x(i)) || std::isinf(y(i))); },
            [=](int64_t i, double got) { return is_same(got, std::floor(x(i) / y(i))); }};
  }
  // A Bessel function has a limit at an infinity, where eager PyTorch gives NaN.
  return {[=](int64_t i) { return std::isinf(x(i)); },
          [](int64_t, double got) { return got == 0 || !std::isfinite(got); }};
}

/// A row with plus infinity is NaN by the formula, and has a limit. A NaN must be passed on.
Opening open_softmax(const Special& special) {
  const Tensor without = special.with(0, [](const Scalar& x) { return to_double(x) == HUGE_VAL; });
  const bool logarithm = special.choice.row().sum.terms == Terms::logarithms;
  const auto x = special.broadcast(0);
  return {[=, result = special.result](int64_t i) {
            return std::isnan(to_double(result.at(i))) && !std::isnan(to_double(without.at(i)));
          },
          [=](int64_t i, double got) {
            const double share = logarithm ? std::exp(got) : got;
            return std::isnan(got) || (x(i) == HUGE_VAL ? share > 0 && share <= 1 : share == 0);
          }};
}

/// A value with a weight of 0 may or may not be read. One with any other weight must be.
Opening open_weighted(const Special& special, size_t axes) {
  const Tensor low = special.cleaned(0);
  const Tensor high = special.cleaned(1024);
  const bool blends = interpolates(special.choice.call) && special.operands.size() == 1;
  return {special.in_spoilt_plane(axes), [=](int64_t i, double got) {
            if (!std::isfinite(got)) return true;
            if (!blends) return !is_finite(special.result.at(i)) || special.is_near(got, low, i);
            return std::fabs(to_double(high.at(i)) - to_double(low.at(i))) < 1 &&
                   special.is_near(got, low, i);
          }};
}

/// The matrices may or may not be read when their product is scaled by 0.
Opening open_product(const Special& special) {
  Step scaled = special.choice.step;
  std::erase_if(scaled.kwargs, [](const NamedArg& each) { return each.name == "alpha"; });
  const auto read = special.choice.ask({{scaled.name}}, {scaled});
  const Tensor unread = special.cleaned(0);
  return {
      [=](int64_t i) { return read && !is_finite(read->at(0).at(i)); },
      [=](int64_t i, double got) { return std::isnan(got) || special.is_near(got, unread, i); }};
}

bool has_argument(const Step& step, double number) {
  return std::ranges::count(step.args, Arg(number)) > 0;
}

/// Whether a NaN counts as a difference is open, in the pairs that another distance shows it in.
Opening open_distance(const Special& special) {
  Step summed = special.choice.step;
  std::ranges::replace(summed.args, Arg(0.0), Arg(1.0));
  std::ranges::replace(summed.args, Arg(HUGE_VAL), Arg(1.0));
  const auto reached = special.choice.ask({{summed.name}}, {summed});
  // Eager PyTorch takes the largest difference that is a number. The formula passes the NaN on.
  if (has_argument(special.choice.step, HUGE_VAL)) {
    return {[=](int64_t i) { return reached && std::isnan(to_double(reached->at(0).at(i))); },
            [](int64_t, double got) { return std::isnan(got); }};
  }
  const auto features = static_cast<double>(special.operands[0].shape().back());
  return {[=](int64_t i) { return reached && !is_finite(reached->at(0).at(i)); },
          [=](int64_t, double got) { return std::isnan(got) || (got >= 0 && got <= features); }};
}

Opening find_opening(const Special& special) {
  const Choice& choice = special.choice;
  const size_t rank = special.result.shape().size();
  // Of a module, only the input and the result can be seen.
  if (!is_operator(choice.step)) return open_weighted(special, 0);
  switch (choice.row().nonfinite) {
    case ops::Nonfinite::softmax: return open_softmax(special);
    case ops::Nonfinite::scaled_product: return open_product(special);
    case ops::Nonfinite::attention: return open_weighted(special, rank - 2);
    case ops::Nonfinite::interpolation:
      return open_weighted(special, special.operands.size() > 1 ? 1 : 2);
    case ops::Nonfinite::distance: return open_distance(special);
    default: return open_pointwise(special);
  }
}

/// The operands in which NaN and infinities have no promised effect.
std::vector<Ref> open_operands(const Choice& choice) {
  std::vector<Ref> operands = refs_of(choice.step);
  const ops::Nonfinite formula = choice.row().nonfinite;
  if (formula == ops::Nonfinite::scaled_product) {
    const Arg* alpha = find_kwarg(choice.step.kwargs, "alpha");
    if (alpha == nullptr || operands.empty() || (*alpha != Arg(0.0) && *alpha != Arg(int64_t{0})))
      return {};
    operands.erase(operands.begin());
  }
  // A distance that is a sum of powers passes a NaN on. One that counts or compares need not.
  if (formula == ops::Nonfinite::distance && !has_argument(choice.step, 0) &&
      !has_argument(choice.step, HUGE_VAL))
    return {};
  // Infinities in a mask are its ordinary use.
  const size_t most = !is_operator(choice.step) ? 1 : formula == ops::Nonfinite::attention ? 3 : 2;
  operands.resize(std::min(operands.size(), most));
  return operands;
}

Nondeterminism apply(const Choice& choice, const Opening& opening, const Tensor& result,
                     std::string_view because) {
  if (!choice.uses(opening.result)) return {};
  std::vector<bool> open(static_cast<size_t>(result.numel()));
  for (int64_t i = 0; i < result.numel(); ++i) {
    open[static_cast<size_t>(i)] =
        opening.is_open(i) &&
        (!choice.direct || opening.may_be(i, to_double(choice.dispute.got.at(i))));
  }
  if (choice.direct) return {{}, open, choice.why(because)};
  return choice.follow_anything(opening.result, result, open, because);
}

/// An interpolation of integers may round either way.
Nondeterminism allow_rounding(const Choice& choice) {
  const Tensor& got = choice.dispute.got;
  Nondeterminism nondeterminism;
  if (choice.direct) {
    for (int64_t i = 0; i < got.numel(); ++i) {
      const double gap = to_double(got.at(i)) - to_double(choice.dispute.expected().at(i));
      nondeterminism.right.push_back(std::fabs(gap) <= 1);
    }
    return nondeterminism;
  }
  const std::string_view because = "may round integers either way";
  const auto results = choice.results();
  if (!results) return choice.all_open(because);
  return apply(choice, {[](int64_t) { return true; }}, results->at(0), because);
}

/// With antialiasing, eager PyTorch repeats the first row at a width of 1, and is lopsided with
/// aligned corners. What is left to check is that the result is a blend of the input.
Nondeterminism allow_antialiasing(const Choice& choice) {
  const std::string_view because =
      "is itself wrong in eager mode at a width of 1, or with align_corners";
  const auto input = choice.ask({refs_of(choice.step).at(0)});
  const auto results = choice.results();
  if (!input || !results) return choice.all_open(because);
  const Extent extent = extent_of(input->at(0));
  const double least = extent.least;
  const double most = extent.most;
  const double margin =
      (choice.row().has(ops::kOvershoots) ? (most - least) / 2 : 0) + std::max(most, -least) / 32;
  const auto is_blend = [&](int64_t, double got) {
    return !extent.finite || (got >= least - margin && got <= most + margin);
  };
  return apply(choice, {[](int64_t) { return true; }, is_blend}, results->at(0), because);
}

bool is_wrong_in_eager(const Choice& choice) {
  const Call& call = choice.call;
  if (!choice.row().has(ops::kAntialiased) || call.results.empty() || refs_of(choice.step).empty())
    return false;
  const Shape& shape = call.results[0].shape;
  return choice.integer(2, "align_corners", 0) != 0 ||
         (shape.back() == 1 && shape[shape.size() - 2] > 1);
}

}  // namespace

Nondeterminism allow_methods(const Choice& choice) {
  const Call& call = choice.call;
  const Dispute& dispute = choice.dispute;
  if (is_wrong_in_eager(choice)) return allow_antialiasing(choice);
  if (!call.operands.empty() && !is_inexact(call.operands[0].dtype))
    return interpolates(call) ? allow_rounding(choice) : Nondeterminism{};
  // Looking costs a run of the reference, which a long graph should not pay for each such step.
  if (!choice.direct && !has_nonfinite(dispute.got) && !has_nonfinite(dispute.expected()) &&
      dispute.lineage.steps.size() > 8) {
    return {};
  }
  const std::vector<Ref> refs = open_operands(choice);
  auto operands = refs.empty() ? std::nullopt : choice.ask(refs);
  if (!operands || operands->size() < refs.size()) return {};
  operands->erase(operands->begin() + std::ssize(refs), operands->end());
  const bool by_infinity = std::ranges::any_of(choice.step.args, [](const Arg& arg) {
    return arg.is<double>() && std::isinf(*arg.get<double>());
  });
  if (!by_infinity && std::ranges::none_of(*operands, has_nonfinite)) return {};
  const auto results = choice.results();
  if (!results || results->empty() || results->at(0).numel() == 0) return {};
  // Minus infinity is a softmax's ordinary mask. A row that is open is NaN in eager mode.
  if (choice.row().nonfinite == ops::Nonfinite::softmax && std::ranges::none_of(*results, has_nan))
    return {};
  const Opening opening = find_opening({choice, refs, *operands, results->at(0)});
  return apply(choice, opening, results->at(static_cast<size_t>(opening.result)), kUndocumented);
}

}  // namespace opcliff
