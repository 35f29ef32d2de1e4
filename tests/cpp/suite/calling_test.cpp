// The keys that say how a test's model is called, and its regions.

#include "check.h"
#include "graph/calls.h"

namespace opcliff {
namespace {

using testing::StartsWith;

/// A test of `x`, a number `n` and a weight `w`, with these further keys.
std::string called(const std::string& keys) {
  return "tests:\n- inputs:\n    x: {shape: [2], dtype: float32}\n    n: {number: 1}\n"
         "    w: {shape: [2], dtype: float32, constant: true}\n"
         "  graph: [{op: aten::abs, args: [$x]}]\n  " +
         keys + "\n";
}

std::string with_region(const std::string& keys) {
  return "tests:\n- inputs: {x: {shape: [2], dtype: float32}}\n  graph:\n  - {" + keys + "}\n";
}

TEST(Calling, EveryKeyIsSavedAsItWasRead) {
  const Case c = only_case(R"(tests:
- id: all
  imports: [some.module]
  inputs:
    a: {shape: [3, 2], dtype: float32, storage: s, strides: [1, 1]}
    b: {shape: [2], dtype: float32, storage: s, offset: 1}
    flag: {number: true}
    gain: {number: 1.0}
  graph:
  - name: r
    op: scan
    args: [[$b], [$a]]
    bodies:
    - inputs: [sum, row]
      graph:
      - name: next
        op: no_grad
        bodies: [{graph: [{op: aten::add, args: [$sum, $row]}]}]
      outputs: [$next, $row]
  later_calls: [{}, {gain: {number: 2.5}}]
  grad: {of: [b], upstream: expanded}
  autocast: float16
  compare_strides: true
)");
  const std::string text = suite_text({c});
  const Case again = only_case(text);
  EXPECT_EQ(suite_text({again}), text);
  EXPECT_EQ(again.imports, Lines{"some.module"});
  EXPECT_EQ(again.inputs[1].storage, "s");
  EXPECT_TRUE(again.inputs[1].differentiated && !again.inputs[0].differentiated);
  EXPECT_EQ(again.inputs[2].spec.type.dtype, Dtype::boolean);
  EXPECT_EQ(again.inputs[3].spec.type.dtype, Dtype::float64);
  EXPECT_EQ(again.steps[0].bodies.at(0).steps.at(0).bodies.size(), 1U);
  EXPECT_EQ(calls_of(again), 3);
  EXPECT_EQ(again.backward.value().upstream, Upstream::expanded);
  EXPECT_TRUE(again.compare_strides && again.autocast == Dtype::float16);
}

TEST(Calling, APlainCaseIsSavedInTheVersionThatEveryReleaseReads) {
  EXPECT_THAT(suite_text({only_case(with_args("$x"))}), StartsWith("version: 1\n"));
  EXPECT_THAT(suite_text({only_case(called("grad: true"))}), StartsWith("version: 2\n"));
}

TEST(Calling, AMistakeIsNamedAtItsPlace) {
  expect_errors({
      {called("later_calls: [{^z: {number: 1}}]"), "no input \"z\""},
      {called("later_calls: [{^w: {shape: [2], dtype: float32}}]"),
       "a weight is part of the model"},
      {called("later_calls: [{x: ^{number: 1}}]"), "a number in every call, or in none"},
      {called("grad: {of: [^n]}"), "has no gradient"},
      {called("grad: {upstream: ^sideways}"), "upstream layout"},
      {called("autocast: ^float64"), "dtype for autocast"},
      {called("imports: [^\"my ops\"]"), "cannot be imported"},
      {with_region("op: ^cond, bodies: [{graph: [{op: aten::sin, args: [$x]}]}]"), "its predicate"},
      {with_region("op: cond, args: [$x], bodies: ^[{graph: [{op: aten::sin, args: [$x]}]}]"),
       "two bodies"},
      {with_region("op: map, args: [$x], bodies: ^[{graph: [{op: aten::sin, args: [$x]}]}]"),
       "must name 1 value"},
  });
}

TEST(Calling, ANameInABodyIsNotKnownAfterIt) {
  expect_errors({{with_region("op: no_grad, bodies: [{graph: [{name: a, op: aten::sin, args: "
                              "[$x]}]}]}\n  - {op: aten::neg, args: [^$a]"),
                  "a"}});
}

}  // namespace
}  // namespace opcliff
