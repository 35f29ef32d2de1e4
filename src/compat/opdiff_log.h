#pragma once

#include <map>
#include <optional>

#include "backend/backend.h"
#include "backend/settings.h"
#include "result/result.h"
#include "support/files.h"

namespace opcliff {

/// Writes results in opdiff's JSONL format, one line for each test once all its backends are in.
class OpdiffLog {
 public:
  struct Side {
    std::string yaml, id, op;
  };
  struct Item {
    std::string id;
    /// One, or the two of a pair.
    std::vector<Side> sides;
  };
  struct Header {
    std::string yaml;
    std::vector<std::string> backends;
    /// Empty if there is none.
    std::string baseline;
    int mode = 1;
    Settings settings;
    bool timeout_given = false;
    /// JSON text.
    std::string overrides;
    Facts versions;
    bool mps = false;
  };

  /// Writes the meta line.
  OpdiffLog(LineFile file, Header header, std::vector<Item> items);

  void add(size_t item, const Result& result);

 private:
  Json item_json(const Item& item, const std::vector<Result>& results) const;
  Json backend_json(const Item& item, const Result& result) const;
  Json baseline_json(const std::vector<Result>& results) const;

  LineFile file_;
  Header header_;
  std::vector<Item> items_;
  /// Lines go out in suite order, so an item may wait for earlier ones.
  std::map<size_t, std::vector<Result>> waiting_;
  size_t next_ = 0;
};

}  // namespace opcliff
