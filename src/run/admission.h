#pragma once

#include "backend/backend.h"
#include "graph/case.h"
#include "result/result.h"

namespace opcliff {

/// Why the case is not for this backend at all: only one of them is about a kernel, or it lies
/// outside that kernel's space.
std::optional<Outcome> misfit_of(const Backend& backend, const Case& c);

/// Why the backend is not given the case, if what it is shows that it cannot take it.
std::optional<Outcome> refusal_of(const Backend& backend, const Case& c, uint64_t seed);

}  // namespace opcliff
