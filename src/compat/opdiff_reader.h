#pragma once

#include "store/snapshot.h"

namespace opcliff {

/// Python writes NaN and Infinity bare. They become the strings that `number_from` reads.
std::string made_strict(std::string_view line);

/// Reads the lines of opdiff's JSONL into a snapshot. The later of two items with one id counts, as
/// in opdiff's own reports.
class OpdiffReader {
 public:
  explicit OpdiffReader(Snapshot& snapshot) : snapshot_(snapshot) {}

  /// Throws Error or Json::exception.
  void add(const Json& line);
  /// Adds the results, now that no later item can replace one.
  void finish();

 private:
  void add_item(const Json& item);

  Snapshot& snapshot_;
  std::map<std::string, std::string> packages_;
  std::map<std::string, std::vector<StoredResult>> items_;
};

}  // namespace opcliff
