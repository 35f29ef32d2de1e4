#include "reduce/edge_search.h"

#include <gmock/gmock.h>

#include "fake_runner.h"

namespace opcliff {
namespace {

constexpr int64_t kLimit = int64_t{1} << 31U;

struct Searched {
  Boundary boundary;
  int runs;
};

/// Down from a length past 2^32.
Searched searched(const std::function<Verdict(int64_t)>& verdict_at) {
  FakeRunner runner([&](const Case& c, const Evaluation&) {
    return Outcome{verdict_at(c.inputs[0].spec.type.shape[0])};
  });
  const Line line{[](int64_t length) {
    return Case{
        "line", {{"x", {{Dtype::int8, {length}}}}}, {{"y", "aten::exp", {Ref{"x"}}}}, {{"y"}}};
  }};
  const Backend backend{.name = "fake"};
  Prober prober(runner, backend);
  const int64_t failing = 2 * kLimit + 12'345;
  prober.set_target(prober.run(line.at(failing).value()).result);
  return {find_boundary(prober, line, failing, 1), prober.runs()};
}

TEST(EdgeSearch, FindsWhereAnIndexOverflowsInAFewRuns) {
  for (const int64_t limit : {kLimit, 2 * kLimit}) {
    const auto [boundary, runs] =
        searched([&](int64_t length) { return length > limit ? Verdict::crash : Verdict::pass; });
    EXPECT_EQ(boundary.fails, limit + 1);
    EXPECT_EQ(boundary.passes, limit);
    EXPECT_LE(runs, 6);
  }
}

TEST(EdgeSearch, AnEdgeALittlePastAnOverflowIsOnlyBracketed) {
  constexpr int64_t kEdge = kLimit + 54'321;
  const auto [boundary, runs] =
      searched([](int64_t length) { return length > kEdge ? Verdict::crash : Verdict::pass; });
  EXPECT_THAT(boundary.fails,
              testing::AllOf(testing::Gt(kEdge), testing::Lt(kEdge + kEdge / 1000)));
  EXPECT_EQ(boundary.passes, kLimit + 1);
  EXPECT_LE(runs, 7);
}

TEST(EdgeSearch, LooksPastTheOneSizeThatIsDeclined) {
  const auto verdict_at = [](int64_t length) {
    return length == kLimit  ? Verdict::unsupported
           : length > kLimit ? Verdict::crash
                             : Verdict::pass;
  };
  const Boundary boundary = searched(verdict_at).boundary;
  EXPECT_EQ(boundary.fails, kLimit + 1);
  EXPECT_EQ(boundary.passes, kLimit - 1);
}

}  // namespace
}  // namespace opcliff
