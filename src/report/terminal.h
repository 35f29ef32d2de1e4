#pragma once

#include <cstdio>
#include <string>

#include "result/verdict.h"

namespace opcliff {

/// Whether a person is watching the stream, so that it may be redrawn and coloured.
bool is_terminal(std::FILE* stream);
/// The columns that a line may fill. A log has plenty.
size_t line_width(std::FILE* stream);

/// The verdict's name, padded to `width`, in its colour if the stream takes colour.
std::string verdict_label(Verdict verdict, size_t width, std::FILE* stream);

/// Writes at once, and ignores a reader that has gone away.
void print(std::FILE* stream, std::string_view text);
/// Throws Error if anything that was printed to standard output was lost, as on a full disk.
void check_standard_output();

void warn(const std::string& message);
void print_error(const std::string& message);

}  // namespace opcliff
