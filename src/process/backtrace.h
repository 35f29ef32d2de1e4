#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace opcliff {

/// What a process wrote about its own death.
struct Backtrace {
  int signal = 0;
  /// Innermost first. Each is "function (module+0xoffset)", or "module+0xoffset".
  std::vector<std::string> native;
  /// Innermost first, as Python's fault handler writes them.
  std::vector<std::string> python;
};

/// Reads the lines of src/crash/handler.cpp and of Python's fault handler, and names the frames.
Backtrace parse_backtrace(const std::string& report);

/// The crashed thread's frames in a macOS .ips report, if it is about `process`.
std::vector<std::string> ips_frames(const std::string& report, pid_t process);

/// The frames without the leading ones, such as `raise` and `abort`, by which a system library ends
/// the process.
std::vector<std::string> telling_frames(const std::vector<std::string>& native);

/// The function of the first frame after those, without its arguments or template arguments. If it
/// has no name, its library; and if there is no such frame, "".
std::string faulting_function(const std::vector<std::string>& native);

/// Such as "SIGSEGV".
std::string signal_name(int signal);

}  // namespace opcliff
