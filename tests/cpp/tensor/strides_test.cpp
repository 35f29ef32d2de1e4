#include "tensor/strides.h"

#include <gmock/gmock.h>

namespace opcliff {
namespace {

Shape steps_at(const Strides& strides, const Shape& shape) {
  const TensorSpec spec{
      .type = {Dtype::float32, shape}, .layout = Layout::strided, .strides = strides};
  return strides_of(spec).value_or(Strides()).steps;
}

TEST(Strides, AreKeptExactlyAtTheirOwnShape) {
  EXPECT_EQ(steps_at({{1, 3}, {77, 2}}, {1, 3}), (Shape{77, 2}));
}

TEST(Strides, KeepTheirOrderGapsAndExpandedAxesAtAnotherShape) {
  EXPECT_EQ(steps_at({{3, 4}, {1, 3}}, {5, 2}), (Shape{1, 5}));
  EXPECT_EQ(steps_at({{3, 4}, {10, 2}}, {2, 7}), (Shape{16, 2}));
  EXPECT_EQ(steps_at({{3, 4}, {0, 1}}, {6, 2}), (Shape{0, 1}));
  EXPECT_EQ(steps_at({{3, 4}, {1, 3}}, {12}), Shape());
}

TEST(Strides, OverlapOnlyWhereWindowsShareElements) {
  EXPECT_TRUE(may_overlap({{6, 3}, {1, 1}}));
  EXPECT_FALSE(may_overlap({{3, 5}, {9, 2}}));
  EXPECT_FALSE(may_overlap({{6, 3}, {0, 1}}));
  EXPECT_FALSE(may_overlap({{1, 3}, {1, 1}}));
}

}  // namespace
}  // namespace opcliff
