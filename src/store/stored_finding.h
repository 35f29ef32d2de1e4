#pragma once

#include <map>

#include "finding/finding.h"
#include "support/files.h"

namespace opcliff {

/// A finding's folder, in memory.
struct StoredFinding {
  using Files = std::map<std::string, std::string>;

  /// Throws Error unless every name is a plain one, and finding.json can be read.
  StoredFinding(const std::string& name, Files contents);
  static StoredFinding read(const fs::path& folder);

  /// Empty if there is no such file.
  std::string file(const std::string& file_name) const;
  /// Writes the files into `folder`, which it makes.
  void write(const fs::path& folder) const;

  /// The finding with its reduced case, from case.yaml. Throws Error.
  Finding with_case() const;

  Files files;
  /// From finding.json. Its `id` is the folder's name.
  Finding finding;
};

/// The folders of the findings under `root`, or `root` itself if it is one.
std::vector<fs::path> finding_folders(const fs::path& root);

Json to_json(const StoredFinding& stored);
StoredFinding stored_finding_from_json(const Json& json);

}  // namespace opcliff
