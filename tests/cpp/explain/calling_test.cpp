// Plants a fault that needs one way of being called, in a case that has them all.

#include <gmock/gmock.h>

#include "explain/explain.h"
#include "fake_runner.h"
#include "graph/calls.h"
#include "suite/check.h"

namespace opcliff {
namespace {

Finding explain_called(const std::function<bool(const Case&)>& fails) {
  FakeRunner runner([&](const Case& c, const Evaluation&) {
    return Outcome{fails(c) ? Verdict::wrong : Verdict::pass};
  });
  const Case c = only_case(R"(tests:
- inputs:
    x: {shape: [4], dtype: float32, storage: s}
    y: {shape: [4], dtype: float32, storage: s, offset: 2}
  graph: [{op: aten::mul, args: [$x, $y]}]
  later_calls: [{}, {}, {}, {}]
  grad: {of: [x, y]}
  autocast: bfloat16
)");
  return explain(runner, c, {.name = "fake"}, {}).finding.value();
}

Lines needs_of(const Finding& finding) {
  Lines words;
  for (const Condition& condition : finding.conditions) words.push_back(summarise(condition));
  return words;
}

TEST(CallingConditions, AllThatAFaultDoesNotNeedIsTakenAway) {
  const Finding finding = explain_called([](const Case&) { return true; });
  EXPECT_EQ(needs_of(finding), Lines{});
  EXPECT_TRUE(is_one_call(finding.general) && !finding.general.autocast);
  for (const Input& input : finding.general.inputs) EXPECT_EQ(input.storage, "");
}

TEST(CallingConditions, AThirdCall) {
  const Finding finding = explain_called([](const Case& c) { return calls_of(c) >= 3; });
  EXPECT_EQ(needs_of(finding), Lines{"a third call"});
}

TEST(CallingConditions, SharedMemory) {
  const Finding finding = explain_called(
      [](const Case& c) { return std::ranges::count(c.inputs, "s", &Input::storage) == 2; });
  EXPECT_EQ(needs_of(finding), Lines{"inputs that share memory"});
}

TEST(CallingConditions, AutocastAndOneLayoutOfUpstreamGradients) {
  const Finding finding = explain_called([](const Case& c) {
    return c.autocast && c.backward &&
           (c.backward->upstream == Upstream::each || c.backward->upstream == Upstream::expanded);
  });
  EXPECT_THAT(needs_of(finding), testing::ElementsAre("a backward pass", "autocast to bfloat16",
                                                      testing::HasSubstr("expanded")));
}

}  // namespace
}  // namespace opcliff
