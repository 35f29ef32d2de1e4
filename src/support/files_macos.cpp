#include <sys/mount.h>

#include "support/files.h"

namespace opcliff {

bool is_local(const fs::path& path) {
  struct statfs system{};
  return ::statfs(path.c_str(), &system) == 0 && (system.f_flags & MNT_LOCAL) != 0;
}

}  // namespace opcliff
