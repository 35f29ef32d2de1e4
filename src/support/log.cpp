#include "support/log.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "support/clock.h"
#include "support/text.h"

namespace opcliff {
namespace {

std::atomic<bool> verbose_is_on = false;
const Clock::time_point kProgramStart = Clock::now();

}  // namespace

void set_verbose(bool verbose) { verbose_is_on = verbose; }
bool is_verbose() { return verbose_is_on; }

void write_log(std::string_view line) {
  // On a terminal, first erase any progress bar from the line.
  const std::string text =
      fmt::format("{}[{:7.2f}] {}\n", ::isatty(STDERR_FILENO) != 0 ? "\r\x1b[K" : "",
                  seconds_since(kProgramStart), one_line(line, 400));
  (void)std::fputs(text.c_str(), stderr);
}

}  // namespace opcliff
