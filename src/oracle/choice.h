#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "oracle/freedom.h"

namespace opcliff {

/// One step with a free choice, on the way to the disputed output.
struct Choice {
  const Dispute& dispute;
  Reference& reference;
  const Step& step;
  const Call& call;
  /// Whether the output is this step's own result.
  bool direct;

  /// Runs the steps before this one, and then `extra`, and gives the values of `wanted`.
  std::optional<std::vector<Tensor>> ask(std::vector<Ref> wanted,
                                         std::vector<Step> extra = {}) const {
    Case variant = dispute.c;
    variant.steps.resize(static_cast<size_t>(&step - dispute.c.steps.data()));
    std::ranges::move(extra, std::back_inserter(variant.steps));
    variant.outputs = std::move(wanted);
    return reference.eager(variant);
  }

  Leeway unknowable(std::string_view because) const {
    return {{}, fmt::format("{} {}", call.op, because)};
  }

  int64_t integer(size_t position, std::string_view keyword, int64_t otherwise) const {
    const Arg* arg = find_arg(step, position, keyword);
    if (arg != nullptr && arg->is<bool>()) return *arg->get<bool>() ? 1 : 0;
    return arg != nullptr && arg->is<int64_t>() ? *arg->get<int64_t>() : otherwise;
  }
};

/// Leaves out the elements of which PyTorch's documentation promises nothing.
Leeway allow_unspecified(const Choice& choice);

}  // namespace opcliff
