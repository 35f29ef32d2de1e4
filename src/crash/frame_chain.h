#pragma once

#include "crash/machine.h"

namespace opcliff {

/// Like `unwind_by_tables`, by the chain of frame records that each hold the caller's frame and
/// the return address. Apple's ABI requires them; elsewhere they lead out of generated code.
size_t follow_frame_chain(const Registers& registers, std::span<uintptr_t> callers);

}  // namespace opcliff
