#include "oracle/scan.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "oracle/locating.h"
#include "simd_targets.h"
#include "support/random.h"
#include "tensor/spec.h"

namespace opcliff {
namespace {

TEST(Scan, AgreesWithAScalarLoopOnEverySimdTarget) {
  const std::array<double, 8> specials = {std::nan(""), HUGE_VAL, -HUGE_VAL, 0.0,
                                          -0.0,         1e-41,    3e38,      1};
  on_every_simd_target([&](const char* target) {
    Random random(7);
    int close = 0;
    for (int round = 0; round < 1500; ++round) {
      const Dtype dtype =
          random.pick(std::array{Dtype::float16, Dtype::bfloat16, Dtype::float32, Dtype::float64});
      const TensorSpec spec{{dtype, {random.between(1, 70)}}, Normal{}, {random.pick(specials)}};
      const uint64_t key = random.bits();
      const Tensor expected = generate(spec, key);
      const Tensor got = generate(spec, key);
      const int64_t at = random.between(0, got.numel() - 1);
      const double factor = 1 + epsilon(dtype) * random.pick(std::array{0, 1, 40});
      got.set(at, random.chance(0.3) ? random.pick(specials) : to_double(got.at(at)) * factor);
      const Tolerance tolerance{4 * epsilon(dtype), 0};
      const bool scalar = is_close(to_double(got.at(at)), to_double(expected.at(at)), tolerance);
      ASSERT_EQ(all_close(got, expected, tolerance), scalar) << target << " round " << round;
      close += scalar ? 1 : 0;
    }
    EXPECT_GT(close, 300);
    EXPECT_LT(close, 1200);
  });
}

TEST(Scan, AnInfiniteReferenceForgivesNothing) {
  EXPECT_FALSE(is_close(1, INFINITY, {0.1, 0}));
  EXPECT_FALSE(is_close(-INFINITY, INFINITY, {0.1, 0}));
  EXPECT_TRUE(is_close(INFINITY, INFINITY, {}));
}

template <class IsBad>
std::string pattern_of(const Shape& shape, IsBad is_bad) {
  std::vector<bool> bad;
  for (int64_t i = 0; i < numel(shape); ++i) bad.push_back(is_bad(i));
  Mismatch mismatch;
  locate(mismatch, bad, shape);
  return mismatch.pattern;
}

TEST(Patterns, NameWhereTheDamageIs) {
  EXPECT_EQ(pattern_of({131073}, [](int64_t i) { return i >= 65536; }), "from position 65,536 on");
  EXPECT_EQ(pattern_of({67}, [](int64_t i) { return i >= 64; }), "the last 3");
  EXPECT_EQ(pattern_of({64}, [](int64_t i) { return i % 8 == 3; }),
            "one in every 8 from position 3");
  EXPECT_EQ(pattern_of({5, 19}, [](int64_t i) { return i % 19 >= 16; }),
            "at indices 16 to 18 of axis 1");
  EXPECT_EQ(pattern_of({100}, [](int64_t i) { return i == 3 || i == 10 || i == 71; }), "");
}

}  // namespace
}  // namespace opcliff
