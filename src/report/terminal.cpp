#include "report/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// The errno of a write to standard output that failed, or 0. Any thread may print, and a run
/// should go on to fill its store, so the failure is reported at the end.
std::atomic<int> output_failure = 0;

}  // namespace

bool is_terminal(std::FILE* stream) {
  const char* kind = std::getenv("TERM");
  return ::isatty(::fileno(stream)) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

size_t line_width(std::FILE* stream) {
  winsize size{};
  const bool known = ::ioctl(::fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  if (known) return size.ws_col;
  return is_terminal(stream) ? 80 : 240;
}

std::string verdict_label(Verdict verdict, size_t width, std::FILE* stream) {
  std::string label = fmt::format("{:<{}}", name(verdict), width);
  if (!is_terminal(stream) || std::getenv("NO_COLOR") != nullptr) return label;
  const int colour = verdict <= Verdict::invalid ? 31 : 33;
  return fmt::format("\x1b[{}m{}\x1b[0m", verdict == Verdict::pass ? 32 : colour, label);
}

void print(std::FILE* stream, std::string_view text) {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
  if (!written && stream == stdout && errno != EPIPE) output_failure = errno;
}

void check_standard_output() {
  errno = output_failure;
  if (errno != 0) throw_errno("write to standard output");
}

void warn(const std::string& message) {
  // A progress bar may be on the line.
  if (is_terminal(stderr)) print(stderr, "\r\x1b[K");
  print(stderr, "warning: " + escape_controls(message, "\n\t") + "\n");
}

void print_error(const std::string& message) {
  print(stderr, "error: " + escape_controls(message, "\n\t") + "\n");
}

}  // namespace opcliff
