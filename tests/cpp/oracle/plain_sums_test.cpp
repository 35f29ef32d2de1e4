#include "oracle/plain_sums.h"

#include <gtest/gtest.h>

#include "graph/edit.h"
#include "graph/sweep.h"

namespace opcliff {
namespace {

/// A reduction of each row of `x`, which is converted at the first of these shapes.
Case along_swept_rows(const char* op, const std::vector<Shape>& shapes) {
  Case c{"c",
         {{"x", {{Dtype::float16, shapes[0]}}}},
         {{"out", op, {Ref{"x"}, int_list({1})}}},
         {{"out"}}};
  set_sweep(c.inputs[0], std::span(shapes).subspan(1));
  return c;
}

/// A stand-in for eager PyTorch, for pointwise steps and then one such reduction.
Evaluation trace_of_rows(const Case& c) {
  const TensorType& rows = c.inputs[0].spec.type;
  Evaluation eager;
  for (const Step& step : c.steps) {
    const bool reduces = step.name == "out";
    const TensorType result = reduces ? TensorType{rows.dtype, {rows.shape[0]}} : rows;
    eager.steps[step.name] = {
        {{.op = step.op, .operands = {rows}, .results = {result}, .pointwise = !reduces}},
        {result}};
  }
  return eager;
}

std::optional<Case> on_plain(OtherValues values, const Case& c) {
  return with_values(values, c, trace_of_rows(c), {}, 0, trace_of_rows);
}

TEST(PlainSums, SparseValuesKeepASweepsLongestSumShort) {
  const std::vector<Shape> shapes = {{2, 64}, {2, 4096}, {900, 64}};
  const Case sparse =
      on_plain(OtherValues::sparse, along_swept_rows("aten::sum.dim_IntList", shapes)).value();
  EXPECT_EQ(std::get<Bernoulli>(sparse.inputs[0].spec.fill).p * 4096, 32);
}

TEST(PlainSums, ALossThatCountsZerosHasNoSparseValues) {
  const auto has_sparse_values = [](const char* op) {
    return on_plain(OtherValues::sparse, along_swept_rows(op, {{2, 4096}})).has_value();
  };
  EXPECT_FALSE(has_sparse_values("aten::soft_margin_loss.default"));
  EXPECT_TRUE(has_sparse_values("aten::mse_loss.default"));
}

TEST(PlainSums, SparseLogitsHaveTheSweepOfTheirOperand) {
  const Case c = along_swept_rows("aten::logsumexp.default", {{8, 64}, {4, 4096}});
  const Input logits = on_plain(OtherValues::sparse, c).value().inputs.at(0);
  EXPECT_EQ(logits.sweep, c.inputs[0].sweep);
  EXPECT_EQ(std::get<Uniform>(logits.spec.fill).low, -4096.0 / 32);
}

TEST(PlainSums, ExactValuesKeepTheSamplesOfASweepThatAddUpExactly) {
  // The second has as many elements as the first, in longer rows.
  const Case c = along_swept_rows("aten::sum.dim_IntList", {{128, 64}, {2, 4096}, {500, 100}});
  const Input exact = on_plain(OtherValues::exact, c).value().inputs.at(0);
  EXPECT_EQ(shape_at(exact, 1), Shape({128, 64}));
  EXPECT_EQ(shape_at(exact, 2), Shape({500, 100}));
}

TEST(PlainSums, NumbersAndIntegerInputsCountTowardsWhatIsExact) {
  const auto is_exact_after = [](const char* op, const Arg& other,
                                 const Fill& whole = RandInt{0, 2}) {
    Case c = along_swept_rows("aten::sum.dim_IntList", {{2, 500}});
    c.inputs.push_back({"k", {{Dtype::int64, {500}}, whole}});
    c.steps[0].args[0] = Ref{"moved"};
    c.steps.insert(c.steps.begin(), {"moved", op, {Ref{"x"}, other}});
    return on_plain(OtherValues::exact, c).has_value();
  };
  EXPECT_TRUE(is_exact_after("aten::add.Tensor", int64_t{2}));
  EXPECT_FALSE(is_exact_after("aten::add.Tensor", 4.0));
  EXPECT_FALSE(is_exact_after("aten::mul.Tensor", int64_t{255}));
  EXPECT_FALSE(is_exact_after("aten::mul.Tensor", 0.3));
  EXPECT_TRUE(is_exact_after("aten::mul.Tensor", Ref{"k"}));
  EXPECT_FALSE(is_exact_after("aten::mul.Tensor", Ref{"k"}, RandInt{0, 1000}));
}

TEST(PlainSums, SparseValuesGoAroundALongSoftmax) {
  const TensorType rows{Dtype::float16, {300, 4096}};
  const TensorType sums{Dtype::float16, {300}};
  const TensorType one{Dtype::float16, {}};
  const Case c{"c",
               {{"x", {rows}}},
               {{"before", "aten::sum.dim_IntList", {Ref{"x"}, int_list({1})}},
                {"soft", "aten::softmax.int", {Ref{"before"}, int64_t{0}}},
                {"after", "aten::sum.default", {Ref{"soft"}}}},
               {{"soft"}, {"after"}}};
  Evaluation eager;
  eager.steps["before"] = {{{"aten::sum.dim_IntList", {rows}, {sums}}}, {sums}};
  eager.steps["soft"] = {{{"aten::logsumexp.default", {sums}, {one}}}, {sums}};
  eager.steps["after"] = {{{"aten::sum.default", {sums}, {one}}}, {one}};
  const Case sparse = with_values(OtherValues::sparse, c, eager, {}, 0, {}).value();
  EXPECT_EQ(sparse.outputs, (std::vector<Ref>{{"after"}, {"before"}, {"soft"}}));
  EXPECT_EQ(refs_of(*find_step(sparse, "after")).at(0).name, "soft_given");
  const Input* logits = find_input(sparse, refs_of(*find_step(sparse, "soft")).at(0).name);
  EXPECT_EQ(std::get<Uniform>(logits->spec.fill).low, -300.0 / 32);
}

}  // namespace
}  // namespace opcliff
