#include "model/handover.h"

#include <gmock/gmock.h>

#include "toy_models.h"

namespace opcliff {
namespace {

/// Hands `toy::doubling` to a stand-in backend, and keeps the case that it was given.
struct Handed {
  Handed(const Calling& calling, Verdict module_against_graph, bool exports) {
    const auto run = [&](const Case& c) {
      given = c;
      return Result{{Verdict::pass}};
    };
    const auto run_eagerly = [&](const Case&) { return Result{{module_against_graph}}; };
    handover = hand_over(toy::doubling(), calling, {Dtype::float32, exports, run, run_eagerly});
  }

  Case given;
  Handover handover;
};

Calling of_saved_module() { return {.calls = {toy::doubling().graph.inputs}, .module = "saved"}; }

TEST(Handover, TheBackendGetsTheModuleAndTheOracleTheGraphThatAgreesWithIt) {
  const Handed handed(of_saved_module(), Verdict::pass, false);
  EXPECT_EQ(target_of(handed.given.steps.at(0)), "twice");
  EXPECT_EQ(target_of(as_given(handed.given).steps.at(0)), "saved");
}

TEST(Handover, AModuleThatDiffersFromItsGraphIsItsOwnReference) {
  const Handed handed(of_saved_module(), Verdict::wrong, false);
  EXPECT_EQ(target_of(handed.given.steps.at(0)), "saved");
}

TEST(Handover, AGraphInPlaceOfAModuleIsNoFullPassOnABackendThatCompilesModules) {
  const Calling unsaved{.unsaved = "cannot pickle a lock"};
  EXPECT_THAT(Handed(unsaved, Verdict::pass, false).handover.uncompared,
              testing::HasSubstr("cannot pickle a lock"));
  EXPECT_EQ(Handed(unsaved, Verdict::pass, true).handover.uncompared, "");
}

}  // namespace
}  // namespace opcliff
