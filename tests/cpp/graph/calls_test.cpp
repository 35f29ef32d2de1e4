#include "graph/calls.h"

#include <gmock/gmock.h>

#include "graph/forward_text.h"
#include "graph/regions.h"
#include "model/eager.h"
#include "suite/check.h"

namespace opcliff {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Case three_calls(const std::string& more = "") {
  return only_case(R"(tests:
- inputs:
    x: {shape: [2], dtype: float32}
    gain: {number: 2}
    total: {shape: [1], dtype: float32, constant: true}
  graph:
  - {name: add, op: aten::add_, args: [$total, $gain]}
  - {name: y, op: aten::mul, args: [$x, $total]}
  later_calls: [{x: {shape: [5], dtype: float32}}, {gain: {number: 2}}]
)" + more);
}

TEST(Calls, ALaterCallHasTheFirstOnesInputsButForThoseThatItLists) {
  const Case c = three_calls();
  EXPECT_EQ(inputs_in_call(c, 1)[0].spec.type.shape, Shape{5});
  EXPECT_EQ(inputs_in_call(c, 2)[0].spec.type.shape, Shape{2});
  EXPECT_EQ(axes_that_vary(c, c.inputs[0]), (std::map<size_t, int64_t>{{0, 5}}));
}

TEST(Calls, DroppingTheFirstCallLeavesEachOtherItsInputs) {
  const Case c = three_calls();
  const Case rest = with_calls(c, {1, 2});
  for (const int call : {0, 1}) {
    EXPECT_TRUE(same_bits(input_values(inputs_in_call(rest, call)[0], 0),
                          input_values(inputs_in_call(c, call + 1)[0], 0)));
  }
}

TEST(Calls, OnlyANumberThatNeverChangesIsInlined) {
  Case c = three_calls();
  EXPECT_EQ(with_fixed_numbers_inlined(c, 0).steps[0].args[1], Arg(int64_t{2}));
  c.later_calls[1][0].spec.fill = Full{int64_t{3}};
  EXPECT_EQ(with_fixed_numbers_inlined(c, 0).steps[0].args[1], Arg(Ref{"gain"}));
}

TEST(Calls, UnrolledTheyShareWeightsAndShowThemAfterEachButTheLast) {
  const Unrolled unrolled = unroll(three_calls("  grad: {of: [x]}\n"), {"total"});
  EXPECT_EQ(std::ranges::count(unrolled.flat.inputs, "total", &Input::name), 1);
  EXPECT_NE(find_input(unrolled.flat, "x@3"), nullptr);
  EXPECT_TRUE(is_one_call(unrolled.flat));
  std::string roles;
  for (const Place& place : unrolled.places)
    roles += "rgw"[static_cast<size_t>(place.role)] + std::to_string(place.call);
  EXPECT_EQ(roles, "r0g0w0r1g1w1r2g2");
}

Case branching() {
  return only_case(R"(tests:
- inputs: {x: {shape: [2], dtype: float32}, p: {shape: [], dtype: bool}}
  graph:
  - name: y
    op: cond
    args: [$p]
    bodies:
    - graph: [{name: a, op: aten::sin, args: [$x]}]
    - graph: [{name: b, op: aten::cos, args: [$x]}]
  - {name: z, op: aten::neg, args: [$y]}
)");
}

TEST(Regions, AStepReadsWhatItsBodiesDo) {
  EXPECT_EQ(ancestors(branching(), "z"), (std::set<std::string>{"p", "x", "y", "z"}));
}

TEST(Regions, ABranchTakesItsRegionsPlace) {
  const Case c = with_body_inlined(branching(), 0, 1).value();
  EXPECT_FALSE(has_regions(c));
  ASSERT_EQ(c.steps.size(), 2U);
  EXPECT_EQ(c.steps[0].op, "aten::cos");
  EXPECT_THAT(refs_of(c.steps[1]), ElementsAre(Ref{c.steps[0].name}));
}

TEST(Regions, AreWrittenAsAUserWould) {
  EXPECT_THAT(forward_lines(branching(), ""), HasSubstr("torch.cond(p, "));
  const Case inside = with_autocast_inside(three_calls("  autocast: bfloat16\n"));
  EXPECT_FALSE(inside.autocast);
  EXPECT_THAT(forward_lines(inside, ""), HasSubstr("with torch.autocast("));
}

TEST(Regions, MergedCasesKeepTheirBodiesApart) {
  const Case one = branching();
  const Case both = merge(std::array{&one, &one});
  const Step& region = both.steps.at(2);
  EXPECT_EQ(region.bodies[0].steps[0].args[0], Arg(Ref{pack_prefix(1) + "x"}));
  EXPECT_EQ(region.bodies[0].outputs[0], Arg(Ref{region.bodies[0].steps[0].name}));
}

}  // namespace
}  // namespace opcliff
