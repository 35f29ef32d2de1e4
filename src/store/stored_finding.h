#pragma once

#include <nlohmann/json.hpp>

#include <map>

#include "support/files.h"
#include "support/json.h"

namespace opcliff {

/// The version of finding.json.
inline constexpr int kFindingFormat = 1;

/// A finding's folder, in memory.
struct StoredFinding {
  using Files = std::map<std::string, std::string>;

  /// Throws Error unless every name is a plain one, and finding.json can be read.
  StoredFinding(std::string folder_name, Files contents);
  static StoredFinding read(const fs::path& folder);

  /// Empty if there is no such file.
  std::string file(const std::string& file_name) const;
  /// Writes the files into `folder`, which it makes.
  void write(const fs::path& folder) const;

  std::string name;
  Files files;
  /// All of finding.json.
  Json facts;
};

/// The folders of the findings under `root`, or `root` itself if it is one.
std::vector<fs::path> finding_folders(const fs::path& root);

Json to_json(const StoredFinding& finding);
StoredFinding stored_finding_from_json(const Json& json);

}  // namespace opcliff
