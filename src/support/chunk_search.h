#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace opcliff {

/// Delta debugging over a list: leaves out each chunk of items in turn, then halves the chunk, down
/// to single items. The caller only says whether what is left will do:
///
///     ChunkSearch search(items, items.size() / 2);
///     while (search.next()) {
///       if (still_fails(search.candidate())) search.accept();
///     }
///     return search.kept();
///
/// A caller that runs candidates in parallel can list them all, by accepting none.
template <class Item>
class ChunkSearch {
 public:
  /// A size of chunk is tried only while leaving out a whole chunk leaves `fewest` items.
  ChunkSearch(std::vector<Item> items, size_t first_chunk, size_t fewest = 1)
      : kept_(std::move(items)), chunk_(first_chunk), fewest_(fewest) {}

  /// Moves to the next candidate. False if there is none.
  bool next() {
    for (; chunk_ > 0; chunk_ /= 2, first_ = 0) {
      if (first_ >= kept_.size() || kept_.size() < chunk_ + fewest_) continue;
      candidate_ = kept_;
      const auto start = candidate_.begin() + static_cast<ptrdiff_t>(first_);
      const size_t count = std::min(chunk_, kept_.size() - first_);
      candidate_.erase(start, start + static_cast<ptrdiff_t>(count));
      first_ += chunk_;
      return true;
    }
    return false;
  }

  /// The kept items without one chunk, in their order.
  const std::vector<Item>& candidate() const { return candidate_; }

  /// Keeps only the candidate's items. Call it at most once after each `next`.
  void accept() {
    kept_ = candidate_;
    first_ -= chunk_;
  }

  const std::vector<Item>& kept() const { return kept_; }

 private:
  std::vector<Item> kept_, candidate_;
  size_t chunk_;
  size_t fewest_;
  /// Where the next chunk starts in `kept_`.
  size_t first_ = 0;
};

}  // namespace opcliff
