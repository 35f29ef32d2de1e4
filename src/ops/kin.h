#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/case.h"

// Which operators are like which, from the groups that their rows name. See ops/traits.h.
namespace opcliff {

/// The operators that are `op` under another name, or at another rank. Here and below, each name is
/// a `plain_name`, and `op` is among them if any are.
std::vector<std::string> namesakes(std::string_view op);

/// The operators that may share a kernel with `op`, and may as well have their own.
std::vector<std::string> relatives(std::string_view op);

/// The operators that are built on the same primitive as `op`, and so tend to treat NaN, infinities
/// and empty tensors as it does.
std::vector<std::string> cousins(std::string_view op);

/// The step with each other operator that takes the same arguments; nearest first.
std::vector<Step> siblings(const Step& step);

/// For a view, the other common views of its operand; for a write, the other common writes. An
/// optimiser's account of memory mostly treats them alike. Eager PyTorch may reject any.
std::vector<Step> siblings_in_memory(const Step& step);

}  // namespace opcliff
