#include "graph/case.h"

#include <gmock/gmock.h>

#include <array>

#include "graph/wire.h"

namespace opcliff {
namespace {

Case scaled() {
  return {
      "scaled", {{"x", {{Dtype::float32, {3}}}}}, {{"y", "aten::mul", {Ref{"x"}, 2.0}}}, {{"y"}}};
}

TEST(Case, MergingKeepsEachInputsValues) {
  const Case c = scaled();
  const Case pack = merge(std::array{&c, &c});
  EXPECT_EQ(refs_of(pack.steps[1]).at(0).name, pack.inputs[1].name);
  EXPECT_NE(pack.inputs[0].name, pack.inputs[1].name);
  EXPECT_EQ(input_values(pack.inputs[1], 5).bytes(), input_values(c.inputs[0], 5).bytes());
}

TEST(Case, TheHashSeesEverythingButTheId) {
  const std::vector<std::function<void(Case&)>> changes = {
      [](Case& c) { c.inputs[0].spec.type.shape = {4}; },
      [](Case& c) { c.inputs[0].spec.type.dtype = Dtype::float64; },
      [](Case& c) { c.inputs[0].spec.fill = Normal{0, 2}; },
      [](Case& c) { c.inputs[0].spec.sprinkle = {1.0}; },
      [](Case& c) { c.inputs[0].spec.constant = true; },
      [](Case& c) { c.inputs[0].stream = "other"; },
      [](Case& c) { c.steps[0].args[1] = int64_t{2}; },
      [](Case& c) { c.outputs.push_back({"x"}); }};
  std::set<std::string> hashes = {content_hash(scaled())};
  for (const auto& change : changes) {
    Case c = scaled();
    change(c);
    EXPECT_TRUE(hashes.insert(content_hash(c)).second);
  }
  Case renamed = scaled();
  renamed.id = "other";
  EXPECT_EQ(content_hash(renamed), content_hash(scaled()));
}

TEST(Case, AWriteThroughAViewIsAnAncestor) {
  Case c = scaled();
  c.steps = {{"view", "aten::t", {Ref{"x"}}},
             {"write", "aten::exp_", {Ref{"view"}}},
             {"unrelated", "aten::sin", {Ref{"x"}}},
             {"y", "aten::clone", {Ref{"x"}}}};
  EXPECT_THAT(ancestors(c, "y"), testing::UnorderedElementsAre("x", "view", "write", "y"));
}

}  // namespace
}  // namespace opcliff
