#pragma once

#include "run/attempt.h"

namespace opcliff {

/// The oracle cannot follow a tie inside a kernel's reference, where the kernel may rightly choose
/// another index. So a wrong result of such a reference is judged again, by its exported graph.
/// Nothing if the result stands.
std::optional<Result> allow_free_choices(const Executor& executor, const Prepared& prepared,
                                         const Result& wrong);

}  // namespace opcliff
