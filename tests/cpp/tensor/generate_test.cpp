#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "simd_targets.h"
#include "support/hash.h"
#include "tensor/half.h"
#include "tensor/spec.h"

namespace opcliff {
namespace {

std::vector<double> draw(Dtype dtype, int64_t count, const Fill& fill, uint64_t key = 1) {
  const Tensor tensor = generate({{dtype, {count}}, fill}, key).parts();
  std::vector<double> values(static_cast<size_t>(tensor.numel()));
  tensor.read(0, values);
  return values;
}

double moment(const std::vector<double>& values, int power) {
  double sum = 0;
  for (const double value : values) sum += std::pow(value, power);
  return sum / static_cast<double>(values.size());
}

TEST(Generate, NormalHasTheMomentsOfANormalDistribution) {
  for (const Dtype dtype : {Dtype::float16, Dtype::float32, Dtype::float64}) {
    const auto values = draw(dtype, 200'000, Normal{});
    EXPECT_NEAR(moment(values, 1), 0, 0.01);
    EXPECT_NEAR(moment(values, 2), 1, 0.015);
    EXPECT_NEAR(moment(values, 3), 0, 0.04);
    EXPECT_NEAR(moment(values, 4), 3, 0.1);
  }
  EXPECT_NEAR(moment(draw(Dtype::complex64, 100'000, Normal{}), 2), 0.5, 0.01);
}

TEST(Generate, Float64UsesMoreBitsThanFloat32Has) {
  for (const double value : draw(Dtype::float64, 100, Normal{})) {
    EXPECT_NE(round_to(Dtype::float32, value), value);
  }
}

TEST(Generate, UniformNeverReachesItsUpperBound) {
  for (const Dtype dtype : {Dtype::bfloat16, Dtype::float16, Dtype::float32, Dtype::float64}) {
    const auto values = draw(dtype, 50'000, Uniform{2, 3});
    EXPECT_GE(std::ranges::min(values), 2);
    EXPECT_LT(std::ranges::max(values), 3);
    EXPECT_NEAR(moment(values, 1), 2.5, 0.01);
  }
}

TEST(Generate, IntegersCoverTheirRangeExactly) {
  const auto small = draw(Dtype::int8, 1000, RandInt{-2, 2});
  EXPECT_EQ(std::set(small.begin(), small.end()), (std::set<double>{-2, -1, 0, 1}));
  const Tensor large = generate({{Dtype::int64, {64}}, RandInt{INT64_MAX - 2, INT64_MAX}}, 1);
  const std::set seen(large.as<int64_t>(), large.as<int64_t>() + 64);
  EXPECT_EQ(seen, (std::set<int64_t>{INT64_MAX - 2, INT64_MAX - 1}));
  EXPECT_NEAR(moment(draw(Dtype::boolean, 50'000, Bernoulli{0.2}), 1), 0.2, 0.01);
}

TEST(Generate, AnElementDependsOnItsKeyAndPositionAlone) {
  const auto longer = draw(Dtype::float32, 5000, Normal{});
  EXPECT_EQ(draw(Dtype::float32, 1500, Normal{}),
            std::vector(longer.begin(), longer.begin() + 1500));
  EXPECT_NE(draw(Dtype::float32, 5000, Normal{}, 2), longer);
}

TEST(Generate, EverySimdTargetGivesTheSameBits) {
  for (const Fill& fill : {Fill(Normal{3, 2}), Fill(Uniform{-1, 7}), Fill(RandInt{0, 99})}) {
    const auto expected = draw(Dtype::float32, 3000, fill);
    on_every_simd_target([&](const char* target) {
      EXPECT_EQ(draw(Dtype::float32, 3000, fill), expected) << target;
    });
  }
}

// The digest was taken on x86-64. A change to it changes the inputs of every saved case.
TEST(Generate, EveryPlatformGivesTheSameBits) {
  using enum Dtype;
  std::string all;
  for (const Dtype dtype :
       {float16, bfloat16, float32, float64, complex64, int8, uint8, int64, boolean}) {
    std::vector<Fill> fills = {default_fill(dtype), Bernoulli{0.3}, RandInt{-99, 99}, Arange{}};
    if (is_inexact(dtype))
      fills.insert(fills.end(),
                   {Normal{0.3, 1.7}, Normal{0, 1e-39}, Normal{0, 1e38}, Uniform{-0.1, 7.3}});
    for (const Fill& fill : fills) {
      all += generate({{dtype, {5000}}, fill}, 1).bytes();
      if (is_inexact(dtype))
        all += generate({{dtype, {50}}, fill, {NAN, -INFINITY, -0.0}}, 2).bytes();
    }
  }
  EXPECT_EQ(digest(all), "a3d4a8de5c90485ce6944b2b433da707");
}

TEST(Generate, EachSprinkledValueAppears) {
  const Tensor tensor = generate({{Dtype::float32, {3}}, Full{1.0}, {5.0, 6.0}}, 1);
  const std::multiset seen(tensor.as<float>(), tensor.as<float>() + 3);
  EXPECT_TRUE(seen.contains(5) && seen.contains(6));
}

TEST(Half, EveryValueSurvivesARoundTripAndTiesGoToEven) {
  for (uint32_t pattern = 0; pattern <= UINT16_MAX; ++pattern) {
    const auto bits = static_cast<uint16_t>(pattern);
    if (!std::isnan(float16_to_float(bits))) {
      ASSERT_EQ(float_to_float16(float16_to_float(bits)), bits);
    }
  }
  EXPECT_EQ(round_to(Dtype::float16, 2049), 2048);
  EXPECT_EQ(round_to(Dtype::float16, 2051), 2052);
  EXPECT_EQ(round_to(Dtype::float16, 65519), 65504);
  EXPECT_TRUE(std::isinf(round_to(Dtype::float16, 65520)));
  EXPECT_EQ(round_to(Dtype::bfloat16, 257), 256);
}

}  // namespace
}  // namespace opcliff
