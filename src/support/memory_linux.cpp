#include <sys/mman.h>

#include "support/error.h"
#include "support/memory.h"

namespace opcliff {

Fd nameless_file() {
  Fd file(::memfd_create("opcliff", MFD_CLOEXEC));
  if (!file) throw_errno("make shared memory");
  return file;
}

}  // namespace opcliff
