#include "support/chunk_search.h"

#include <gmock/gmock.h>

#include <numeric>

namespace opcliff {
namespace {

using Numbers = std::vector<int>;

std::vector<Numbers> all_candidates(ChunkSearch<int> search) {
  std::vector<Numbers> candidates;
  while (search.next()) candidates.push_back(search.candidate());
  return candidates;
}

TEST(ChunkSearch, LeavesOutLargeChunksFirst) {
  const std::vector<Numbers> expected = {{3}, {1, 2}, {2, 3}, {1, 3}, {1, 2}};
  EXPECT_EQ(all_candidates({{1, 2, 3}, 2}), expected);
}

TEST(ChunkSearch, HasNoCandidateBelowTheFewestItems) {
  EXPECT_THAT(all_candidates({{}, 1}), testing::IsEmpty());
  EXPECT_THAT(all_candidates({{1}, 1}), testing::IsEmpty());
  EXPECT_THAT(all_candidates({{1, 2, 3}, 2, 2}), testing::Each(testing::SizeIs(2)));
}

TEST(ChunkSearch, FindsAnyPairInFewTries) {
  Numbers items(33);
  std::iota(items.begin(), items.end(), 0);
  for (const int first : items) {
    for (int second = first + 1; second < std::ssize(items); ++second) {
      const Numbers pair = {first, second};
      ChunkSearch search(items, items.size() / 2);
      int tries = 0;
      for (; search.next(); ++tries) {
        if (std::ranges::includes(search.candidate(), pair)) search.accept();
      }
      ASSERT_EQ(search.kept(), pair);
      ASSERT_LE(tries, 24);
    }
  }
}

}  // namespace
}  // namespace opcliff
