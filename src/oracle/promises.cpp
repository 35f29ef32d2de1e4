#include "oracle/promises.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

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

}  // namespace

std::string broken_promise(const Dispute& dispute) {
  if (dispute.lineage.steps.empty() || is_complex(dispute.got.dtype())) return {};
  const Step& step = *dispute.lineage.steps.back();
  const std::vector<Call>& calls = dispute.eager.steps.at(step.name).calls;
  if (step.module || calls.size() != 1 || step.name != dispute.eager.sources[dispute.output].name)
    return {};
  switch (support_of(calls[0])) {
    case Support::any: break;
    case Support::unit: return outside(dispute, 0, 1);
    case Support::not_negative: return outside(dispute, 0, HUGE_VAL);
    case Support::from_to:
      return outside(dispute, real_argument(step, 1, "from", 0), real_argument(step, 2, "to", 1));
    case Support::distinct:
      if (Choice{dispute, step, calls[0], true}.integer(2, "replacement", 0) == 0)
        return repeat_in_a_row(dispute.got);
  }
  return {};
}

}  // namespace opcliff
