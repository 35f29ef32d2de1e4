#include "hunt/crossing.h"

#include <gmock/gmock.h>

namespace opcliff {
namespace {

using testing::ElementsAre;

Case scaled_sum() {
  return {"c",
          {{"x", {{Dtype::float32, {2, 3}}}}},
          {{"scaled", "aten::mul.Tensor", {Ref{"x"}, 0.5}},
           {"out", "aten::sum.dim_IntList", {Ref{"scaled"}, int_list({0})}}},
          {{"out"}}};
}

TEST(Crossing, ChangesToOneStepOrInputAddUp) {
  const Case root = scaled_sum();
  std::vector<Case> changed(4, root);
  changed[0].steps[1].args[1] = int_list({1});
  changed[1].steps[1].kwargs = {{"keepdim", true}};
  changed[2].inputs[0].spec.type.shape = {1, 3};
  changed[3].inputs[0].spec = {{Dtype::int32, {2, 3}}, RandInt{0, 9}};
  Case c = root;
  for (const Case& each : changed) c = with_change_of(root, each, c);
  EXPECT_EQ(c.steps[1].args, changed[0].steps[1].args);
  EXPECT_EQ(c.steps[1].kwargs, changed[1].steps[1].kwargs);
  EXPECT_EQ(c.inputs[0].spec.type, (TensorType{Dtype::int32, {1, 3}}));
  EXPECT_TRUE(std::holds_alternative<RandInt>(c.inputs[0].spec.fill));
}

TEST(Crossing, AChangeBringsItsWeightToACaseWithMoreSteps) {
  const Case root = scaled_sum();
  Case weighted = root;
  weighted.inputs.push_back({"extra", {.type = {Dtype::float32, {3}}, .constant = true}});
  weighted.steps[0].args[1] = Ref{"extra"};
  Case longer = root;
  longer.steps.push_back({"also", "aten::neg", {Ref{"scaled"}}});
  longer.outputs.push_back({"also"});
  EXPECT_TRUE(keeps_the_steps(root, weighted));
  EXPECT_FALSE(keeps_the_steps(root, longer));

  const Case c = with_change_of(root, weighted, longer);
  EXPECT_THAT(refs_of(c.steps[0]), ElementsAre(Ref{"x"}, Ref{"extra"}));
  EXPECT_EQ(c.steps.size(), 3U);
  EXPECT_EQ(c.inputs.size(), 2U);
}

}  // namespace
}  // namespace opcliff
