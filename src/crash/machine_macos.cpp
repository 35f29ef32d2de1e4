#include <mach/mach.h>
#include <sys/ucontext.h>

#include <bit>

#include "crash/machine.h"

namespace opcliff {

Registers registers_in(void* context) {
  const auto& thread = static_cast<ucontext_t*>(context)->uc_mcontext->__ss;
  return {__darwin_arm_thread_state64_get_pc(thread), __darwin_arm_thread_state64_get_fp(thread),
          __darwin_arm_thread_state64_get_lr(thread)};
}

// Apple's backtrace() follows frame pointers too, but from the handler's own stack, where older
// versions give up at once.
size_t unwind_by_tables(const Registers& /*registers*/, std::span<uintptr_t> /*callers*/) {
  return 0;
}

bool read_safely(uintptr_t address, std::span<uintptr_t> words) {
  vm_size_t copied = 0;
  return ::vm_read_overwrite(mach_task_self(), address, words.size_bytes(),
                             std::bit_cast<vm_address_t>(words.data()), &copied) == KERN_SUCCESS &&
         copied == words.size_bytes();
}

}  // namespace opcliff
