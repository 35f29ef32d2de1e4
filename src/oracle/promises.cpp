#include "oracle/promises.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "oracle/choice.h"
#include "oracle/traits.h"

namespace opcliff {
namespace {

double real_argument(const Step& step, size_t position, std::string_view keyword,
                     double otherwise) {
  const Arg* arg = find_arg(step, position, keyword);
  if (arg != nullptr && arg->is<int64_t>()) return static_cast<double>(*arg->get<int64_t>());
  return arg != nullptr && arg->is<double>() ? *arg->get<double>() : otherwise;
}

/// The upper end counts as inside, since a wider generator's value may round up to it.
std::string outside(const Dispute& dispute, double least, double most) {
  const double size = std::max(std::fabs(least), std::fabs(most));
  const double slack = epsilon(coarser(dispute.lineage.precision, Dtype::float32)) * size;
  for (int64_t i = 0; i < dispute.got.numel(); ++i) {
    const double value = to_double(dispute.got.at(i));
    if (value < (least == 0 ? 0 : least - slack) || value > most + slack)
      return fmt::format("it has {:g}, and its values lie from {:g} to {:g}", value, least, most);
  }
  return {};
}

std::string repeat_in_a_row(const Tensor& got) {
  const int64_t length = got.shape().empty() ? 1 : got.shape().back();
  // A narrow dtype cannot hold every index of a long row.
  if (is_float(got.dtype()) && length > int64_t{1} << significand_bits(got.dtype())) return {};
  if (is_integer(got.dtype()) && length > highest_integer(got.dtype())) return {};
  std::vector<double> row(static_cast<size_t>(length));
  for (int64_t start = 0; start < got.numel(); start += length) {
    got.read(start, row);
    std::ranges::sort(row);
    if (const auto twice = std::ranges::adjacent_find(row); twice != row.end())
      return fmt::format("it has {:g} twice, and draws without replacement", *twice);
  }
  return {};
}

/// The probabilities or weights that the step draws by.
std::optional<Tensor> weights_of(const Choice& choice) {
  const std::vector<Ref> operands = refs_of(choice.step);
  const auto weights = operands.empty() ? std::nullopt : choice.ask({operands[0]});
  if (!weights) return std::nullopt;
  // Those of an earlier draw were not the backend's.
  const auto again = choice.ask({operands[0]});
  return again && again->at(0).bytes() == weights->at(0).bytes() ? std::optional(weights->at(0))
                                                                 : std::nullopt;
}

std::string impossible_coin(const Choice& choice) {
  const Tensor& got = choice.dispute.got;
  // A computed probability may be just inside on the backend, but too little so for that to show.
  const auto chances = weights_of(choice);
  if (!chances || (!choice.dispute.lineage.exact && is_16_bit(choice.dispute.lineage.precision)))
    return {};
  for (int64_t i = 0; i < got.numel(); ++i) {
    const double value = to_double(got.at(i));
    if (to_double(chances->at(i)) == 1 - value && (value == 0 || value == 1))
      return fmt::format("it has {:g} where the probability is {:g}", value, 1 - value);
  }
  return {};
}

/// Compares the logarithm of the draws' probability with its known mean and variance.
std::string unlikely_categories(const Choice& choice, bool replaces) {
  constexpr double kMostDeviations = 9, kRarest = 1e-30;
  const Tensor& got = choice.dispute.got;
  const auto weights = weights_of(choice);
  if (!weights || weights->numel() == 0 || got.numel() == 0) return {};
  std::vector<double> row(static_cast<size_t>(weights->shape().back()));
  const int64_t each = got.shape().back();
  double excess = 0;
  double variance = 0;
  for (int64_t lane = 0; lane < got.numel() / each; ++lane) {
    weights->read(lane * std::ssize(row), row);
    const double total = std::reduce(row.begin(), row.end());
    const auto surprise = [&](double weight) {
      return -std::log(std::max(weight / total, kRarest));
    };
    const auto mean_of = [&](auto term) {
      return std::transform_reduce(row.begin(), row.end(), 0.0, std::plus(),
                                   [&](double weight) { return weight / total * term(weight); });
    };
    const double usual = mean_of(surprise);
    const double spread =
        mean_of([&](double weight) { return std::pow(surprise(weight) - usual, 2); });
    // Without replacement, only the first draw goes by these weights.
    for (int64_t i = 0; i < (replaces ? each : 1); ++i) {
      const int64_t index = to_integer(got.at(lane * each + i));
      if (index < 0 || index >= std::ssize(row)) return fmt::format("it has the index {}", index);
      const double weight = row[static_cast<size_t>(index)];
      if (weight == 0 && choice.dispute.lineage.exact)
        return fmt::format("it draws {}, whose weight is 0", index);
      excess += surprise(weight) - usual;
      variance += spread;
    }
  }
  // One rare draw is no proof, however many deviations it makes.
  const double allowed = kMostDeviations * std::sqrt(variance) + 20;
  return std::fabs(excess) > allowed ? "its categories do not come up by their weights" : "";
}

}  // namespace

std::string broken_promise(const Dispute& dispute) {
  if (dispute.lineage.steps.empty() || is_complex(dispute.got.dtype())) return {};
  const Step& step = *dispute.lineage.steps.back();
  const std::vector<Call>& calls = dispute.eager.steps.at(step.name).calls;
  if (!is_operator(step) || calls.size() != 1 ||
      step.name != dispute.eager.sources[dispute.output].name)
    return {};
  const Choice choice{dispute, step, calls[0], true};
  switch (support_of(calls[0])) {
    case Support::any: break;
    case Support::unit: return outside(dispute, 0, 1);
    case Support::not_negative: return outside(dispute, 0, HUGE_VAL);
    case Support::from_to:
      return outside(dispute, real_argument(step, 1, "from", 0), real_argument(step, 2, "to", 1));
    case Support::permutation: return repeat_in_a_row(dispute.got);
    case Support::coin: return impossible_coin(choice);
    case Support::category: {
      const bool replaces = choice.integer(2, "replacement", 0) != 0;
      const std::string repeat = replaces ? "" : repeat_in_a_row(dispute.got);
      return repeat.empty() ? unlikely_categories(choice, replaces) : repeat;
    }
  }
  return {};
}

}  // namespace opcliff
