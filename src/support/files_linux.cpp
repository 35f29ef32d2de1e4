#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>

#include "support/files.h"

namespace opcliff {

// Lists the local file systems rather than the network ones, which are many, and may use FUSE.
bool is_local(const fs::path& path) {
  constexpr uint32_t kZfs = 0x2fc12fc1;
  struct statfs system{};
  return ::statfs(path.c_str(), &system) == 0 &&
         std::ranges::count(
             std::initializer_list<uint32_t>{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                             F2FS_SUPER_MAGIC, TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC,
                                             kZfs},
             static_cast<uint32_t>(system.f_type)) > 0;
}

}  // namespace opcliff
