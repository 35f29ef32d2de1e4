#include "oracle/views.h"

#include <gmock/gmock.h>

namespace opcliff {
namespace {

constexpr uint64_t kInput = 100, kFresh = 200, kOther = 300;

Views results_at(const std::vector<uint64_t>& addresses, const Shape& strides = {1, 1, 1}) {
  Views views{.arguments = {{"x", {kInput, kInput + 24}}}};
  for (const uint64_t address : addresses) views.outputs.push_back({address, address + 8, strides});
  return views;
}

/// Two results of `op` on x, which lie at these addresses in eager mode.
struct TwoResults {
  explicit TwoResults(const std::string& op, const std::vector<uint64_t>& addresses)
      : c{"c", {{"x"}}, {{"a", op, {Ref{"x"}}}, {"b", op, {Ref{"x"}}}}, {{"a"}, {"b"}}} {
    eager.outputs.assign(2, Tensor(Dtype::float32, {2, 1, 3}));
    eager.sources = c.outputs;
    eager.steps = {{"a", {{{op}}}}, {"b", {{{op}}}}};
    eager.views = results_at(addresses, {3, 3, 1});
  }

  bool differs(const std::vector<uint64_t>& addresses, bool keeps_views = true) const {
    return find_aliasing(c, eager, results_at(addresses), [&] { return keeps_views; }).has_value();
  }

  Case c;
  Evaluation eager;
};

TEST(Aliasing, ACopyMayNotShareMemoryWithAnInputOrAnotherResult) {
  const TwoResults clones("aten::clone.default", {kFresh, kOther});
  EXPECT_FALSE(clones.differs({kOther, kFresh}));
  EXPECT_TRUE(clones.differs({kFresh, kInput + 16}, false));
  EXPECT_TRUE(clones.differs({kFresh, kFresh + 4}, false));
  EXPECT_FALSE(clones.differs({kFresh, kFresh + 8}));
}

TEST(Aliasing, AViewMayBeACopyOnlyOnABackendThatMakesNoViews) {
  const TwoResults views("aten::alias.default", {kInput, kInput});
  EXPECT_TRUE(views.differs({kFresh, kFresh}));
  EXPECT_FALSE(views.differs({kFresh, kOther}, false));
}

TEST(Aliasing, MemoryThatEagerSharesByChanceMayBeCopied) {
  TwoResults dropouts("aten::dropout.default", {kInput, kInput});
  for (auto& [_, step] : dropouts.eager.steps) step.happens_to_alias = true;
  EXPECT_FALSE(dropouts.differs({kFresh, kOther}));
}

TEST(Aliasing, AViewOfStateMayNotBeACopy) {
  TwoResults state("aten::alias.default", {kOther, kOther});
  state.eager.mutated = {"cache"};
  for (View& view : state.eager.views.outputs) view.in_weight = true;
  EXPECT_FALSE(state.differs({kFresh, kFresh}));
  EXPECT_TRUE(state.differs({kFresh, kOther}));
  EXPECT_FALSE(state.differs({kFresh, kOther}, false));
}

TEST(Strides, CountOnlyAlongAxesWithSeveralElements) {
  const TwoResults clones("aten::clone.default", {kFresh, kOther});
  EXPECT_FALSE(find_other_strides(clones.eager, results_at({kFresh, kOther}, {3, 9, 1})));
  EXPECT_TRUE(find_other_strides(clones.eager, results_at({kFresh, kOther}, {1, 3, 2})));
}

}  // namespace
}  // namespace opcliff
