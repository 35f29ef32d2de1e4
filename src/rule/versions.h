#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/backend.h"

namespace opcliff {

/// The versions of one package that a rule holds for.
struct VersionRange {
  std::string package;
  /// The first that has the fault, and the first that has it no more. Either may be empty.
  std::string since, fixed_in;

  bool has(const std::string& version) const;
};

/// Whether it starts with a number, as "2.13.0+cpu" and "1.5rc1" do.
bool is_version(std::string_view text);

/// Those of `installed` that `seen_in`, such as "torch 2.13.0, onnxruntime 1.32.0", has at other
/// versions; in the same form.
std::string other_versions(const std::string& seen_in, const Facts& installed);

}  // namespace opcliff
