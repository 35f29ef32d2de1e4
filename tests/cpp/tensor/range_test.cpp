#include "tensor/range.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

namespace opcliff {
namespace {

Tensor holding(const std::vector<double>& values, Dtype dtype = Dtype::float32) {
  Tensor tensor(dtype, {std::ssize(values)});
  tensor.write(0, values);
  return tensor;
}

bool survives(const std::vector<double>& own) {
  return is_roughly(holding(own, Dtype::float16), holding(own));
}

TEST(Range, AResultSurvivesRoundingButNeitherOverflowNorUnderflow) {
  EXPECT_TRUE(survives({1.0001, -300.3, 1e-9, NAN, INFINITY}));
  EXPECT_FALSE(survives({1, 1e6}));
  EXPECT_FALSE(survives({1e-9, 2e-9}));
  EXPECT_FALSE(is_roughly(holding({0, -INFINITY}), holding({0, -18.4})));
}

TEST(Range, AMasksLeastValueMayBecomeThatOfTheNarrowerDtypeAndNoOther) {
  const Tensor own = holding({1, -3e38});
  EXPECT_TRUE(is_roughly(holding({1, -65504}), own));
  EXPECT_TRUE(is_roughly(holding({1, -INFINITY}), own));
  EXPECT_FALSE(is_roughly(holding({1, -1}), own));
}

TEST(Range, NeitherAMaskNorAnOffsetHidesAnError) {
  EXPECT_FALSE(is_roughly(holding({1, -1, -1e4, -1e4, -1e4}), holding({1, 2, -1e4, -1e4, -1e4})));
  std::vector<double> prices = {96, 97, 98, 99, 101, 102, 103, 104};
  const Tensor own = holding(prices);
  EXPECT_TRUE(survives(prices));
  prices[0] = 100;
  EXPECT_FALSE(is_roughly(holding(prices), own));
}

TEST(Range, TheLeastProbabilitiesMayVanish) { EXPECT_TRUE(survives({1, 1e-9, 1e-10, 1e-12})); }

TEST(Range, FewExactResultsMayDifferButNoRareOne) {
  std::vector<double> classes(33);
  std::iota(classes.begin(), classes.end(), 0);
  const Tensor own = holding(classes, Dtype::int64);
  classes[0] = classes[1] = 9;
  EXPECT_TRUE(is_roughly(holding(classes, Dtype::int64), own));
  classes[2] = 9;
  EXPECT_FALSE(is_roughly(holding(classes, Dtype::int64), own));

  std::vector<double> alarms(64);
  const Tensor quiet = holding(alarms, Dtype::boolean);
  alarms[5] = 1;
  EXPECT_FALSE(is_roughly(quiet, holding(alarms, Dtype::boolean)));
}

}  // namespace
}  // namespace opcliff
