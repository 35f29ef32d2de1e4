// Whole hunts in a kernel's space, on planted faults.

#include <gmock/gmock.h>

#include "hunt/hunt.h"
#include "kernel/stand_in.h"
#include "tensor/strides.h"

namespace opcliff {
namespace {

/// For each finding, its conditions in words.
std::set<std::string> faults_of(const StandInKernel::Plant& plant,
                                std::vector<std::string> assumptions = {}) {
  StandInKernel kernel(is_a_norm, plant);
  const Backend backend = kernel.learn(norm_example(), std::move(assumptions));
  std::map<size_t, std::string> found;
  const HuntHooks hooks{.on_result = [](const Case&, const Result&) {},
                        .on_finding =
                            [&](size_t number, const Finding& finding) {
                              std::string& text = found[number] = "";
                              for (const Condition& each : finding.conditions)
                                text += describe(each);
                            },
                        .on_merged = [&](size_t number) { found.erase(number); },
                        .say = [](const std::string&) {},
                        .peers = [] { return Peers(); }};
  Hunt(kernel, backend, {}, 0, nullptr, hooks).run(after(600), 1500);
  std::set<std::string> texts;
  for (const auto& [number, text] : found) EXPECT_TRUE(texts.insert(text).second) << text;
  return texts;
}

Verdict wrong_if(bool fails) { return fails ? Verdict::wrong : Verdict::pass; }
int64_t width_of(const Case& c) { return shape_in(c, "x").back(); }

TEST(KernelSearch, ARightKernelHasNoFinding) {
  EXPECT_THAT(faults_of([](const Case& c) {
                return width_of(c) > 4096 ? Verdict::unsupported : Verdict::pass;
              }),
              testing::IsEmpty());
}

TEST(KernelSearch, TellsThreeFaultsApart) {
  const auto plant = [](const Case& c) {
    return wrong_if(width_of(c) % 8 != 0 || layout_name(c.inputs[0].spec) == "transposed" ||
                    values_name(c.inputs[1].spec) == "large");
  };
  EXPECT_THAT(faults_of(plant),
              testing::UnorderedElementsAre(
                  "`x` has last axis not a multiple of 8.",
                  testing::StartsWith("`x` has layout transposed: passes with contiguous"),
                  "`w` has large values: passes with normal."));
}

TEST(KernelSearch, FindsAFaultThatNeedsTwoChanges) {
  const auto plant = [](const Case& c) {
    return wrong_if(width_of(c) % 2 == 1 && c.inputs[0].spec.type.dtype == Dtype::bfloat16);
  };
  EXPECT_THAT(faults_of(plant),
              testing::ElementsAre(testing::AllOf(testing::HasSubstr("not a multiple of 2"),
                                                  testing::HasSubstr("dtype bfloat16:"))));
}

TEST(KernelSearch, FindsAGridLimitAndARank) {
  const auto plant = [](const Case& c) {
    const Shape& x = shape_in(c, "x");
    return wrong_if(x.size() > 2 || (x.size() == 2 && x[0] > 65'535));
  };
  EXPECT_THAT(faults_of(plant),
              testing::UnorderedElementsAre(testing::HasSubstr("fails at 65,536, passes at 65,535"),
                                            testing::HasSubstr("rank at least 3")));
}

TEST(KernelSearch, ABoundIsAmongTheSizesThatTheKernelTakes) {
  const auto plant = [](const Case& c) {
    return width_of(c) % 16 != 0 ? Verdict::unsupported : wrong_if(width_of(c) > 1000);
  };
  EXPECT_THAT(faults_of(plant),
              testing::ElementsAre(testing::HasSubstr("fails at 1,008, passes at 992")));
}

TEST(KernelSearch, NeverLeavesWhatIsAssumed) {
  const auto plant = [](const Case& c) {
    EXPECT_EQ(width_of(c) % 8, 0);
    EXPECT_LE(width_of(c), 2000);
    EXPECT_EQ(layout_name(c.inputs[0].spec), "contiguous");
    return wrong_if(width_of(c) > 1000);
  };
  EXPECT_THAT(
      faults_of(plant, {"x.shape[-1] % 8 == 0", "x.shape[-1] <= 2000", "*.layout == contiguous"}),
      testing::ElementsAre(testing::HasSubstr("fails at 1,008, passes at 1,000")));
}

}  // namespace
}  // namespace opcliff
