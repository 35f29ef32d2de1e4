#pragma once

#include <string_view>

namespace opcliff {

/// Whether hunts leave out the entry of PyTorch's OpInfo database that has this name, such as
/// "nn.functional.dropout2d".
bool is_opinfo_left_out(std::string_view entry);

}  // namespace opcliff
