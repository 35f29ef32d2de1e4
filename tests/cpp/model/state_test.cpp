#include "model/state.h"

#include <gmock/gmock.h>

#include "graph/calls.h"
#include "model/toy_models.h"

namespace opcliff {
namespace {

TEST(State, AModelThatWritesNoWeightNeedsNoSecondCall) {
  const ModelState state = find_state(toy::doubling().graph, toy::eager(), 0);
  EXPECT_FALSE(state.second);
  EXPECT_THAT(state.untested, testing::IsEmpty());
}

TEST(State, TheSecondCallWritesToAnotherPlaceOfACache) {
  const Case model = toy::caching(3).graph;
  const ModelState state = find_state(model, toy::eager(), 0);
  const SecondCall second = state.second.value_or(SecondCall());
  ASSERT_THAT(second.change, testing::HasSubstr("pos + 1"));
  EXPECT_THAT(state.untested, testing::IsEmpty());
  const Evaluation both =
      toy::interpret(unroll(with_second_call(model, second)).flat).value_or(Evaluation());
  EXPECT_TRUE(same_bits(both.outputs.at(1), toy::vector_of({6, 3, 0})));
}

TEST(State, OneThatEachCallReplacesCannotBeLost) {
  EXPECT_THAT(find_state(toy::caching(1).graph, toy::eager(), 0).untested, testing::IsEmpty());
}

TEST(State, OneWhoseLossNoCallShowsIsNamed) {
  Case model = toy::caching(3).graph;
  model.inputs[0] = toy::input("x", toy::vector_of({0}));
  EXPECT_THAT(find_state(model, toy::eager(), 0).untested, testing::ElementsAre("cache"));
}

}  // namespace
}  // namespace opcliff
