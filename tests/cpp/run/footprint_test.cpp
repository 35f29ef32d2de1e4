#include "run/footprint.h"

#include <gtest/gtest.h>

namespace opcliff {
namespace {

TEST(Footprint, WeightsCountOnceHoweverManyCallsThereAre) {
  constexpr int64_t kElements = int64_t{1} << 27U;
  Case model;
  model.inputs = {{"x", {{Dtype::float32, {8}}}}, {"weight", {{Dtype::float32, {kElements}}}}};
  model.inputs[1].spec.constant = true;
  const Backend backend;
  const Task task{std::make_shared<const Case>(model), &backend};
  const double one = estimate_footprint(task, nullptr, 1, false).host;
  EXPECT_GT(one, 4.0 * kElements);
  EXPECT_LT(estimate_footprint(task, nullptr, 9, false).host, 1.01 * one);
}

}  // namespace
}  // namespace opcliff
