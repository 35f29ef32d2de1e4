#pragma once

#include <cstdint>
#include <span>

// What the crash handler needs of the system and the processor. All of it is safe in a handler.
namespace opcliff {

/// A thread at the moment of a signal.
struct Registers {
  uintptr_t instruction = 0, frame = 0;
  /// Arm's link register: where the function returns to, unless it has called another since.
  uintptr_t link = 0;
};

Registers registers_in(void* context);

/// Fills in the return addresses above the interrupted function, from the modules' unwinding
/// tables, and gives their number. 0 where that cannot be done.
size_t unwind_by_tables(const Registers& registers, std::span<uintptr_t> callers);

/// Copies from an address that may not be mapped. False if it is not.
bool read_safely(uintptr_t address, std::span<uintptr_t> words);

}  // namespace opcliff
