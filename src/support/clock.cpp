#include "support/clock.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>

namespace opcliff {

Clock::time_point after(double seconds) {
  const std::chrono::duration<double> span(std::min(seconds, 1e8));
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(span);
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::string timestamp() { return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))); }

}  // namespace opcliff
