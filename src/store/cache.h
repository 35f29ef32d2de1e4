#pragma once

#include <optional>

#include "graph/case.h"
#include "result/result.h"
#include "store/database.h"

namespace opcliff {

/// Whether everything that a case computes is pinned by its content and torch's version. A user's
/// own module or operator can change through any file that it imports or reads.
bool is_cacheable(const Case& c);

/// Earlier answers, by a hash of all that they depend on. Trouble with the cache never fails a
/// run: a damaged one is made anew, and one that cannot be used is left alone.
class Cache {
 public:
  using Warn = std::function<void(const std::string&)>;
  Cache(fs::path path, Warn warn);

  /// Null if there is no such entry, or it has been damaged.
  Json get(const std::string& key);
  void put(const std::string& key, const Json& value);

 private:
  void attempt(const std::function<void()>& work);

  fs::path path_;
  Warn warn_;
  std::optional<Database> database_;
};

}  // namespace opcliff
