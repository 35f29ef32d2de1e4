#pragma once

#include "backend/backend.h"
#include "graph/case.h"
#include "result/result.h"

namespace opcliff {

/// Why the backend is not given the case, if what it is shows that it cannot take it.
std::optional<Outcome> refusal_of(const Backend& backend, const Case& c, uint64_t seed);

}  // namespace opcliff
