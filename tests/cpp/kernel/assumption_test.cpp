#include "space/assumption.h"

#include <gmock/gmock.h>

#include "graph/values.h"
#include "kernel/stand_in.h"
#include "support/error.h"

namespace opcliff {
namespace {

bool assumed(const std::string& line, const Case& c) {
  return std::ranges::all_of(read_assumption(line, norm_example()),
                             [&](const Assumption& each) { return each.holds(c); });
}

Case norm_with(const TensorSpec& x) {
  Case c = norm_example();
  c.inputs[0].spec = x;
  return c;
}

TEST(Assumption, BoundsSizes) {
  const Case wide = norm_with({{Dtype::float32, {4, 20}}});
  EXPECT_FALSE(assumed("x.shape[-1] % 8 == 0", wide));
  EXPECT_TRUE(assumed("x.shape[1]%4==0", wide));
  EXPECT_FALSE(assumed("x.shape[-1] < 20", wide));
  EXPECT_TRUE(assumed("x.shape[-1] <= 20", wide));
  EXPECT_TRUE(assumed(" x.shape[-1] in (16, 20,) ", wide));
  EXPECT_FALSE(assumed("x.shape[-1] == w.shape[0]", wide));
  EXPECT_FALSE(assumed("x.numel() <= 6_4", wide));
}

TEST(Assumption, AnAxisThatIsCountedFromTheFrontKeepsTheRank) {
  const Case batched = norm_with({{Dtype::float32, {9, 4, 16}}});
  EXPECT_TRUE(assumed("x.shape[-2] == 4", batched));
  EXPECT_FALSE(assumed("x.shape[0] == 4", batched));
  EXPECT_FALSE(assumed("x.ndim == 2", batched));
}

TEST(Assumption, NamesKinds) {
  const Case other = norm_with({{Dtype::float16, {4, 16}}, Normal{0, 128}});
  EXPECT_FALSE(assumed("*.dtype == torch.float32", other));
  EXPECT_TRUE(assumed("x.dtype in ['float16', float32]", other));
  EXPECT_FALSE(assumed("x.values not in [large, nan]", other));
  EXPECT_TRUE(assumed("x.values != minus infinite", other));
  EXPECT_FALSE(assumed("x < 100", other));
}

TEST(Assumption, NoBoundAdmitsANan) {
  EXPECT_FALSE(
      assumed("x < 100", norm_with({{Dtype::float32, {4, 16}}, Normal{}, {std::nan("")}})));
}

TEST(Assumption, SaysWhatIsWrong) {
  for (const auto& [line, why] : std::vector<std::pair<std::string, std::string>>{
           {"", "no parameter"},
           {"ep == 1", "did you mean \"eps\""},
           {"x.shape[2] == 1", "no such axis"},
           {"x.shape[a] == 1", "write an axis like"},
           {"x.size == 1", "after the dot"},
           {"x.shape[0] % 0 == 0", "write a multiple"},
           {"x.shape[0] % 4 == 1", "write a multiple"},
           {"x.shape[0] <= 8 and w.ndim == 1", "a line of its own"},
           {"x.shape[0] <= many", "is not a number"},
           {"x.shape[1] > x.shape[0]", "only be said to be equal"},
           {"x.shape[0] in 4", "write a list"},
           {"x.shape[0]", "it needs one of"},
           {"x.layout == contigous", "did you mean \"contiguous\""},
           {"x.dtype < float32", "it takes =="},
           {"x == 1", "take a bound"},
           {"eps.ndim == 1", "not a tensor"},
           {"x.shape[-1] == 8", "the example does not meet it"}}) {
    const auto read = [given = line] { read_assumption(given, norm_example()); };
    EXPECT_THAT(read, testing::ThrowsMessage<Error>(testing::HasSubstr(why))) << line;
  }
}

}  // namespace
}  // namespace opcliff
