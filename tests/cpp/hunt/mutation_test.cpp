#include "hunt/mutation.h"

#include <gmock/gmock.h>

#include "graph/wire.h"
#include "hunt/catalog_schedule.h"

namespace opcliff {
namespace {

const TensorType kMatrixType{Dtype::float32, {2, 3}};

Case scaled_softmax() {
  return {"c",
          {{"x", {kMatrixType}}, {"y", {kMatrixType}}},
          {{"sum", "aten::add.Tensor", {Ref{"x"}, Ref{"y"}}},
           {"scaled", "aten::mul.Tensor", {Ref{"sum"}, 0.5}},
           {"out", "aten::softmax.int", {Ref{"scaled"}, int64_t{-1}}}},
          {{"out"}}};
}

Evaluation traces_of(const Case& c) {
  Evaluation shapes;
  for (const Step& step : c.steps) {
    shapes.steps[step.name] = {.results = {kMatrixType},
                               .parameters = {{"self"}, {step.name == "out" ? "dim" : "other"}}};
  }
  return shapes;
}

/// By the name of their change.
std::map<std::string, std::vector<Case>> near_misses() {
  const Case c = scaled_softmax();
  std::map<std::string, std::vector<Case>> made;
  Random random(1);
  for (int draw = 0; draw < 400; ++draw) {
    Case changed = mutated(c, traces_of(c), random);
    made[changed.id.substr(2)].push_back(std::move(changed));
  }
  return made;
}

TEST(Mutation, EachKindChangesTheCaseAndDefinesNamesBeforeTheirUse) {
  const auto made = near_misses();
  EXPECT_EQ(made.size(), 10U);
  for (const auto& [kind, cases] : made) {
    for (const Case& c : cases) {
      EXPECT_NE(content_hash(c), content_hash(scaled_softmax())) << kind;
      std::set<std::string> defined;
      for (const Input& input : c.inputs) defined.insert(input.name);
      for (const Step& step : c.steps) {
        for (const Ref& ref : refs_of(step)) EXPECT_TRUE(defined.contains(ref.name)) << kind;
        defined.insert(step.name);
      }
    }
  }
}

TEST(Mutation, AnotherAxisIsNotTheSameOneFromTheOtherEnd) {
  const auto made = near_misses();
  for (const Case& c : made.at("axis")) EXPECT_EQ(c.steps.back().args[1], Arg(int64_t{0}));
}

TEST(Mutation, LeavesAloneWhatAChangeCouldMakeUndefined) {
  Case c = scaled_softmax();
  EXPECT_TRUE(can_be_mutated(c, traces_of(c)));
  c.steps[0].op = "aten::add_.Tensor";
  EXPECT_FALSE(can_be_mutated(c, traces_of(c)));
}

TEST(CatalogSchedule, DrawsStructuresFromTheFirstRoundAndOnlyOfTheChainsAskedFor) {
  const auto count = [](const Territory& territory) {
    std::pair<int, int> near_misses_and_programs;
    for (const CaseDraw& draw : CatalogSchedule(territory, 1).next_round()) {
      near_misses_and_programs.first += draw.source == CaseDraw::Source::near_miss ? 1 : 0;
      near_misses_and_programs.second += subjects()[draw.subject].random_program != nullptr ? 1 : 0;
    }
    return near_misses_and_programs;
  };
  EXPECT_THAT(count({}), testing::Pair(testing::Gt(50), testing::Gt(10)));
  EXPECT_THAT(count({{"aten::tril"}}), testing::Pair(0, 0));
}

}  // namespace
}  // namespace opcliff
