#pragma once

#include <vector>

#include "support/files.h"

// Finds the user's own code behind a name, without running it. That code has no version number, so
// its text is what tells whether an earlier result still holds.
namespace opcliff {

/// The Python file of `file:PATH::NAME`, or of a dotted name that is found in the working folder
/// or on PYTHONPATH; and the modules that it imports from those places or from beside itself.
std::vector<fs::path> source_files(const std::string& name);

/// The text of those files. Empty if there are none, as for an operator or an installed module.
std::string source_named_by(const std::string& name);

/// The programs, scripts and libraries among the words of `text`, such as a command line.
std::vector<fs::path> programs_named_in(std::string_view text);

}  // namespace opcliff
