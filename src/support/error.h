#pragma once

#include <stdexcept>
#include <string_view>

namespace opcliff {

/// Bad usage, bad input or a broken environment. The command prints it and exits with status 2.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws an Error that reads "cannot <action>: <the text of errno>".
[[noreturn]] void throw_errno(std::string_view action);

}  // namespace opcliff
