#pragma once

#include <string>

#include "support/files.h"

namespace opcliff {

std::string_view version();

/// Where the parts of opcliff are: the engine lies in `_native`, inside the Python package.
struct Installation {
  fs::path package;
  /// The Python that workers use unless a backend names another.
  std::string python;

  static Installation find();

  fs::path crash_library() const { return package / "_native" / "libopcliff_crash.so"; }
  std::string template_text(const std::string& name) const {
    return read_file(package / "templates" / name);
  }
  /// Changes whenever the engine or the worker's source does.
  std::string fingerprint() const;
};

}  // namespace opcliff
