#include <fcntl.h>
#include <unistd.h>

#include <string>

#include "support/error.h"
#include "support/files.h"
#include "support/memory.h"

namespace opcliff {

// An unlinked file, because macOS cannot map POSIX shared memory copy-on-write.
Fd nameless_file() {
  std::string name = fs::temp_directory_path() / "opcliff-XXXXXX";
  Fd file(::mkostemp(name.data(), O_CLOEXEC));
  if (!file) throw_errno("make shared memory");
  ::unlink(name.c_str());
  return file;
}

}  // namespace opcliff
