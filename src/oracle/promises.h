#pragma once

#include "oracle/nondeterminism.h"

namespace opcliff {

/// How an output breaks what the random operator that gave it promises of every draw, in words.
/// Empty if it does not. One value just out of range, or one repeat, moves no statistic.
std::string broken_promise(const Dispute& dispute);

}  // namespace opcliff
