#include "crash/frame_chain.h"

#include <dlfcn.h>

#include <array>
#include <bit>

namespace opcliff {
namespace {

/// Above these bits, Apple keeps a pointer's signature, and Swift marks an asynchronous frame.
constexpr uintptr_t kAddressBits = (uintptr_t{1} << 48U) - 1;
constexpr uintptr_t kAppleAddressBits = kAddressBits >> 1U;

/// The start of the function, or null if the address is in none that has a name.
const void* function_at(uintptr_t address) {
  Dl_info place{};
  return ::dladdr(std::bit_cast<const void*>(address), &place) != 0 ? place.dli_saddr : nullptr;
}

/// Only Linux on Arm has addresses in the 48th bit.
uintptr_t plain_code(uintptr_t address) {
  return address > kAddressBits ? address & kAppleAddressBits : address;
}

}  // namespace

size_t follow_frame_chain(const Registers& registers, std::span<uintptr_t> callers) {
  std::array<uintptr_t, 2> record{};
  uintptr_t frame = registers.frame & kAddressBits;
  bool readable = frame % sizeof(uintptr_t) == 0 && read_safely(frame, record);
  size_t count = 0;
  // A function that calls none has no record, and its caller is in the link register. In any
  // other, that register repeats the record, or points into the function itself.
  const uintptr_t link = plain_code(registers.link);
  const void* linked = function_at(link - 1);
  const bool stale = linked != nullptr && linked == function_at(registers.instruction);
  if (link != 0 && !stale && (!readable || link != plain_code(record[1])) && !callers.empty())
    callers[count++] = link;
  while (readable && record[1] != 0 && count < callers.size()) {
    callers[count++] = plain_code(record[1]);
    const uintptr_t outer = record[0] & kAddressBits;
    // The stack grows down, so anything else is a loop or garbage.
    readable = outer > frame && outer % sizeof(uintptr_t) == 0 && read_safely(outer, record);
    frame = outer;
  }
  return count;
}

}  // namespace opcliff
