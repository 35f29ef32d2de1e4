#pragma once

#include "support/json.h"

namespace opcliff {

/// Whether two findings, each given as its finding.json, describe one fault: the same operators
/// fail in the same way, under conditions that agree. Their backends are not looked at.
bool is_same_finding(const Json& a, const Json& b);

}  // namespace opcliff
