// A library that reports the native frames of a dying process, with no debugger. A worker loads
// it; a foreign command gets it preloaded. It writes to the descriptor named by OPCLIFF_CRASH_FD:
//
//   @signal <number>
//   @frame <offset in module, hex>\t<module>\t<nearest exported symbol>
//
// The handler allocates nothing and takes no lock of malloc's, as the heap may be what is broken.

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <bit>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "crash/frame_chain.h"
#include "crash/machine.h"

namespace {

constexpr std::array kSignals = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};

int report_fd = -1;
std::array<struct sigaction, NSIG> earlier_actions;
std::atomic_flag reporting = ATOMIC_FLAG_INIT;
// A handler for a stack overflow needs a stack of its own.
std::array<char, 1 << 18> handler_stack;

void put(const char* text) {
  if (text != nullptr && ::write(report_fd, text, std::strlen(text)) < 0) report_fd = -1;
}

void put_number(uintptr_t number, unsigned base) {
  std::array<char, 24> digits{};
  size_t at = digits.size() - 1;
  do {
    digits[--at] = "0123456789abcdef"[number % base];
    number /= base;
  } while (number != 0);
  put(&digits[at]);
}

void put_frame(uintptr_t address) {
  Dl_info place{};
  if (::dladdr(std::bit_cast<const void*>(address), &place) == 0) place = {};
  put("@frame ");
  put_number(address - reinterpret_cast<uintptr_t>(place.dli_fbase), 16);
  put("\t");
  put(place.dli_fname);
  put("\t");
  put(place.dli_sname);
  put("\n");
}

void on_signal(int signal, siginfo_t* /*info*/, void* context) {
  if (!reporting.test_and_set()) {
    put("\n@signal ");
    put_number(static_cast<uintptr_t>(signal), 10);
    put("\n");
    // The faulting frame goes out first, in case unwinding a smashed stack is fatal.
    const opcliff::Registers registers = opcliff::registers_in(context);
    put_frame(registers.instruction);
    std::array<uintptr_t, 128> callers{};
    size_t count = opcliff::unwind_by_tables(registers, callers);
    if (count == 0) count = opcliff::follow_frame_chain(registers, callers);
    // A return address is just past its call, which may be past the end of the caller.
    for (size_t i = 0; i < count; ++i) put_frame(callers[i] - 1);
  }
  // The earlier action is Python's fault handler, or the default one that ends the process.
  ::sigaction(signal, &earlier_actions[static_cast<size_t>(signal)], nullptr);
  (void)::raise(signal);
}

}  // namespace

/// Installs the handlers. Safe to call again after a library has replaced them.
extern "C" __attribute__((visibility("default"), constructor)) void opcliff_catch_crashes() {
  const char* number = std::getenv("OPCLIFF_CRASH_FD");
  if (number == nullptr) return;
  report_fd = static_cast<int>(std::strtol(number, nullptr, 10));
  // A grandchild inherits the variable, but there the number may belong to one of its own files.
  struct stat status{};
  if (::fstat(report_fd, &status) != 0 || !S_ISFIFO(status.st_mode)) return;

  opcliff::unwind_by_tables({}, {});  // Loads the unwinder now, while that is safe.
  stack_t stack{};
  stack.ss_sp = handler_stack.data();
  stack.ss_size = handler_stack.size();
  ::sigaltstack(&stack, nullptr);

  struct sigaction action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (const int signal : kSignals) {
    struct sigaction earlier{};
    ::sigaction(signal, &action, &earlier);
    if (earlier.sa_sigaction != on_signal) earlier_actions[static_cast<size_t>(signal)] = earlier;
  }
}
