#pragma once

#include <fmt/format.h>

#include <string_view>

// What `--verbose` shows: a line on standard error for each thing that the engine does.
namespace opcliff {

void set_verbose(bool verbose);
bool is_verbose();

/// Writes the line after the seconds since the program started. Safe from any thread.
void write_log(std::string_view line);

template <class... Args>
void log_line(fmt::format_string<Args...> format, Args&&... args) {
  if (is_verbose()) write_log(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace opcliff
