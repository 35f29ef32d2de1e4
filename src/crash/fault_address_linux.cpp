#include <ucontext.h>

#include <bit>

#include "crash/fault_address.h"

namespace opcliff {

const char* fault_address(void* context) {
  const mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
  return std::bit_cast<const char*>(machine.gregs[REG_RIP]);
#else
  return std::bit_cast<const char*>(machine.pc);
#endif
}

}  // namespace opcliff
