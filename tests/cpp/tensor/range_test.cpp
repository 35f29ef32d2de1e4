#include "tensor/range.h"

#include <gtest/gtest.h>

#include <cmath>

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

TEST(Range, FewExactResultsMayDiffer) {
  std::vector<double> flipped(32);
  const Tensor own = holding(flipped, Dtype::int64);
  flipped[0] = flipped[1] = 1;
  EXPECT_TRUE(is_roughly(holding(flipped, Dtype::int64), own));
  flipped[2] = 1;
  EXPECT_FALSE(is_roughly(holding(flipped, Dtype::int64), own));
}

}  // namespace
}  // namespace opcliff
