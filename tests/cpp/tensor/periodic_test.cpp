#include "tensor/periodic.h"

#include <gtest/gtest.h>

#include "support/interrupt.h"

namespace opcliff {
namespace {

TEST(Periodic, AWalkThroughAGiantEndsAtAnInterrupt) {
  const Tensor giant = generate({{Dtype::float16, {kGiantElements}}, Normal{}}, 7);
  const InterruptAfter stop(Clock::time_point::min());
  EXPECT_NO_THROW(giant.at(0));
  EXPECT_THROW(giant.to(Dtype::float32), Interrupted);
  EXPECT_THROW(giant.to(Dtype::int8), Interrupted);
}

TEST(Periodic, RepeatsItsBlockButNotAtAPowerOfTwo) {
  constexpr int64_t kWrap = int64_t{1} << 32U;
  const Tensor giant =
      generate({{Dtype::float32, {kWrap + 4 * kPeriodElements}}, Uniform{0, 1}}, 7);
  const auto at = [&](int64_t i) { return std::get<double>(giant.at(i)); };
  double largest_past_the_wrap = 0;
  for (int64_t i = 0; i < 100; ++i) {
    EXPECT_EQ(at(i), at(i + 100 * kPeriodElements));
    EXPECT_NE(at(i), at(i + kWrap));
    EXPECT_NE(at(kPeriodElements + i), at(kPeriodElements + i + kWrap));
    largest_past_the_wrap = std::max(largest_past_the_wrap, at(kWrap + i));
  }
  EXPECT_GT(largest_past_the_wrap, 0.5);
}

}  // namespace
}  // namespace opcliff
