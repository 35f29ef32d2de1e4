#include <execinfo.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>

#include "crash/machine.h"

namespace opcliff {

Registers registers_in(void* context) {
  const mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
  return {static_cast<uintptr_t>(machine.gregs[REG_RIP]),
          static_cast<uintptr_t>(machine.gregs[REG_RBP])};
#else
  return {machine.pc, machine.regs[29], machine.regs[30]};
#endif
}

size_t unwind_by_tables(const Registers& registers, std::span<uintptr_t> callers) {
  std::array<void*, 128> frames{};
  const auto end = frames.begin() + ::backtrace(frames.data(), frames.size());
  // Before the interrupted function come the handlers and the system's trampoline.
  auto next = std::find(frames.begin(), end, std::bit_cast<void*>(registers.instruction));
  if (next == end) return 0;
  size_t count = 0;
  for (++next; next != end && count < callers.size(); ++next)
    callers[count++] = std::bit_cast<uintptr_t>(*next);
  return count;
}

// Writing to a pipe fails, where reading the memory would fault.
bool read_safely(uintptr_t address, std::span<uintptr_t> words) {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) return false;
  const auto size = static_cast<ssize_t>(words.size_bytes());
  const bool read =
      ::write(ends[1], std::bit_cast<const void*>(address), words.size_bytes()) == size &&
      ::read(ends[0], words.data(), words.size_bytes()) == size;
  for (const int end : ends) ::close(end);
  return read;
}

}  // namespace opcliff
