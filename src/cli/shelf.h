#pragma once

#include <mutex>

#include "cli/findings.h"

namespace opcliff {

/// The folders of one backend's findings, while more of each is still being found out. Safe from
/// any thread, as long as one at a time works on each number.
class Shelf {
 public:
  struct Item {
    std::string title;
    SavedFinding saved;
  };

  Shelf(Session& session, fs::path root) : session_(session), root_(std::move(root)) {}

  /// Saves the finding, in place of the one that had this number.
  void put(size_t number, const Finding& finding);
  /// A finding that is on disk already.
  void adopt(size_t number, const LoadedFinding& loaded);
  void remove(size_t number);
  /// Nothing if no finding was saved under that number.
  std::optional<Item> find(size_t number) const;

 private:
  Session& session_;
  fs::path root_;
  mutable std::mutex mutex_;
  std::map<size_t, Item> items_;
};

}  // namespace opcliff
