#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opcliff {

/// Globs on the operators that are `op` under another name, or at another rank. All by base name.
std::vector<std::string> namesakes(std::string_view op);

/// Globs on the operators that may share a kernel with `op`, and may as well have their own.
std::vector<std::string> relatives(std::string_view op);

/// Globs on the operators that are built on the same primitive as `op`, and so tend to treat NaN,
/// infinities and empty tensors as it does.
std::vector<std::string> cousins(std::string_view op);

}  // namespace opcliff
