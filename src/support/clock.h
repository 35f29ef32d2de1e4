#pragma once

#include <chrono>
#include <string>

namespace opcliff {

using Clock = std::chrono::steady_clock;

Clock::time_point after(double seconds);
double seconds_since(Clock::time_point start);

/// The present time, as "2026-01-31T12:00:00Z".
std::string timestamp();

}  // namespace opcliff
