#include <sys/ucontext.h>

#include <bit>

#include "crash/fault_address.h"

namespace opcliff {

const char* fault_address(void* context) {
  const auto& thread = static_cast<ucontext_t*>(context)->uc_mcontext->__ss;
#if defined(__x86_64__)
  return std::bit_cast<const char*>(thread.__rip);
#else
  return std::bit_cast<const char*>(__darwin_arm_thread_state64_get_pc(thread));
#endif
}

}  // namespace opcliff
