#pragma once

namespace opcliff {

/// The instruction at which a signal arrived, from the context given to its handler.
const char* fault_address(void* context);

}  // namespace opcliff
