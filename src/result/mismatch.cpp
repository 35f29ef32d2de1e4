#include "result/mismatch.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/overloaded.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr std::array<std::string_view, 9> kKinds = {"count",    "shape",     "dtype",
                                                    "values",   "nonfinite", "clobbered",
                                                    "aliasing", "strides",   "overrun"};

}  // namespace

std::string text_of(const Observed& observed) {
  return std::visit(
      Overloaded{[](const Scalar& value) { return scalar_text(value, Dtype::float64); },
                 [](const TensorType& type) { return type_text(type); },
                 [](const std::string& input) { return input; }},
      observed);
}

std::string where_text(int output, const Where& where) {
  std::vector<std::string> parts;
  if (where.call > 0) parts.push_back(fmt::format("call {}", where.call));
  if (!where.gradient_of.empty()) {
    parts.push_back("the gradient of " + where.gradient_of);
    if (where.upstream != "contiguous" && where.upstream != "repeated")
      parts.push_back("from " + where.upstream + " gradients");
  } else if (!where.written.empty()) {
    parts.push_back(where.written + " after the call");
  } else if (where.result.value_or(output) > 0) {
    parts.push_back(fmt::format("output {}", where.result.value_or(output)));
  }
  return parts.empty() ? "" : join(parts, ", ") + ": ";
}

std::string_view name(Mismatch::Kind kind) { return kKinds.at(static_cast<size_t>(kind)); }

Mismatch::Kind parse_mismatch_kind(std::string_view text) {
  const auto* found = std::ranges::find(kKinds, text);
  return found == kKinds.end() ? Mismatch::Kind::values
                               : static_cast<Mismatch::Kind>(found - kKinds.begin());
}

std::string describe(const Mismatch& mismatch) {
  using Kind = Mismatch::Kind;
  const std::string which = where_text(mismatch.output, mismatch.where);
  const std::string values =
      fmt::format("got {}, expected {}", text_of(mismatch.got), text_of(mismatch.expected));
  if (mismatch.kind == Kind::count) return "number of outputs: " + values;
  if (mismatch.kind == Kind::clobbered) {
    if (text_of(mismatch.got) == kUpstreamGradient) return "wrote to the upstream gradient";
    return fmt::format("wrote to input {}, which the model only reads", text_of(mismatch.got));
  }
  if (mismatch.kind == Kind::overrun) return "wrote out of bounds, beside " + text_of(mismatch.got);
  if (mismatch.kind == Kind::aliasing) {
    const std::string shared = text_of(mismatch.got);
    return which + (shared.empty()
                        ? fmt::format("does not share memory with {}, as it does in eager mode",
                                      text_of(mismatch.expected))
                        : fmt::format("shares memory with {}, and does not in eager mode", shared));
  }
  if (mismatch.kind == Kind::shape || mismatch.kind == Kind::dtype ||
      mismatch.kind == Kind::strides) {
    return fmt::format("{}wrong {}: {}", which, name(mismatch.kind), values);
  }
  const int64_t total = numel(mismatch.shape);
  if (total == 1) return which + values;
  return fmt::format("{}{} of {} elements{}{}; {} {}: {}", which, with_commas(mismatch.bad),
                     with_commas(total), mismatch.pattern.empty() ? "" : ", ", mismatch.pattern,
                     mismatch.bad > 1 ? "worst" : "at",
                     shape_text(unravel(mismatch.worst, mismatch.shape)), values);
}

}  // namespace opcliff
