#include "model/fidelity.h"

#include <gmock/gmock.h>

#include "model/toy_models.h"

namespace opcliff {
namespace {

Recording giving(const std::vector<double>& first, const std::vector<double>& second) {
  return {{{0, false, {toy::vector_of(first)}}, {0, true, {toy::vector_of(second)}}}};
}

Fidelity of_doubling(const std::optional<Recording>& module, const Recording& program) {
  return check_fidelity(toy::doubling(), module, [&] { return program; }, toy::eager());
}

std::string fault_in(const Fidelity& fidelity) {
  return fidelity.export_fault ? fidelity.export_fault->message : "none";
}

TEST(Fidelity, AnExportIsHeldToEachCallOfItsModule) {
  const Recording right = giving({2, 4}, {2, 4});
  EXPECT_EQ(fault_in(of_doubling(right, right)), "none");
  EXPECT_THAT(of_doubling(right, right).uncompared, testing::IsEmpty());
  EXPECT_EQ(fault_in(of_doubling(giving({3, 6}, {3, 6}), right)), "other values");
  EXPECT_EQ(fault_in(of_doubling(giving({2, 4}, {4, 8}), right)), "in a second call: other values");
}

TEST(Fidelity, AFaultOfOpcliffsOwnCopyIsNotBlamedOnTheExport) {
  const Recording other = giving({3, 6}, {3, 6});
  for (const Fidelity& each : {of_doubling(other, other), of_doubling(std::nullopt, other)}) {
    EXPECT_EQ(fault_in(each), "none");
    EXPECT_THAT(each.uncompared, testing::ElementsAre(testing::HasSubstr("opcliff's own copy")));
  }
}

TEST(Fidelity, AWriteThatTheGraphLacksIsNamed) {
  Recording writing = giving({2, 4}, {2, 4});
  writing.calls[0].written.emplace("x", toy::vector_of({0, 0}));
  EXPECT_THAT(of_doubling(writing, writing).uncompared,
              testing::ElementsAre(testing::StartsWith("the input x")));
}

}  // namespace
}  // namespace opcliff
