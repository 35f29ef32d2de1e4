#include "oracle/directions.h"

#include <gtest/gtest.h>

namespace opcliff {
namespace {

TEST(Directions, APointIsAsFarAsItIsFromTheFlatThroughThoseTakenIn) {
  Directions flat;
  EXPECT_FALSE(flat.add({1, 0, 0}, 0.1));
  EXPECT_TRUE(flat.add({0, 1, 0}, 0.1));
  EXPECT_FALSE(flat.add({0.5, 0.5, 0.05}, 0.1));
  EXPECT_NEAR(flat.distance({3, -2, 0}), 0, 1e-12);
  EXPECT_NEAR(flat.distance({0.5, 0.5, 2}), 2, 1e-12);
}

}  // namespace
}  // namespace opcliff
