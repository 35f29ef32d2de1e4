#include "process/installation.h"

#include <cstdlib>
#include <set>

#include "process/system.h"
#include "support/hash.h"

namespace opcliff {

std::string_view version() { return OPCLIFF_VERSION; }

Installation Installation::find() {
  const char* python = std::getenv("OPCLIFF_PYTHON");
  return {executable_path().parent_path().parent_path(), python != nullptr ? python : "python3"};
}

std::string Installation::fingerprint() const {
  std::set<fs::path> files = {executable_path()};
  for (const auto& entry : fs::recursive_directory_iterator(package)) {
    if (entry.path().extension() == ".py") files.insert(entry.path());
  }
  std::string digests;
  for (const fs::path& file : files) digests += digest(read_file(file));
  return digest(digests);
}

}  // namespace opcliff
