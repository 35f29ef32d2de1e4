#include "support/error.h"

#include <cerrno>
#include <string>
#include <system_error>

namespace opcliff {

void throw_errno(std::string_view action) {
  const std::string cause = std::generic_category().message(errno);
  throw Error("cannot " + std::string(action) + ": " + cause);
}

}  // namespace opcliff
