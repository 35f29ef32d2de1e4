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
  const Evaluation shapes = traces_of(c);
  Random random(1);
  for (int draw = 0; draw < 600; ++draw) {
    Mutations mutations = mutations_of(c, shapes, random);
    if (auto changed = mutations.next(c, random))
      made[mutations.kind].push_back(std::move(*changed));
  }
  return made;
}

TEST(Mutation, EachKindChangesTheCaseAndDefinesNamesBeforeTheirUse) {
  const auto made = near_misses();
  EXPECT_GE(made.size(), 18U);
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

TEST(Mutation, ThePatternsKindsTakeTurns) {
  const Case c = scaled_softmax();
  const Evaluation shapes = traces_of(c);
  Random random(1);
  std::set<std::string> kinds;
  for (size_t turn = 0; turn < 110; ++turn)
    kinds.insert(mutations_of(c, shapes, random, {.turn = turn}).kind);
  EXPECT_THAT(kinds, testing::IsSupersetOf({"cast", "dropped", "equal", "permuted", "twin"}));
}

TEST(Mutation, EveryChangeHasOneTurnAndTheWeightiestKindsComeFirst) {
  const Case c = scaled_softmax();
  const Evaluation shapes = traces_of(c);
  Random random(1);
  std::set<std::pair<size_t, size_t>> seen;
  std::vector<std::string> kinds;
  for (const Turn turn : every_mutation(c, shapes, random)) {
    EXPECT_TRUE(seen.emplace(turn.kind, turn.change).second);
    kinds.push_back(mutation_at(c, shapes, turn).kind);
  }
  for (const auto& [kind, cases] : near_misses()) EXPECT_THAT(kinds, testing::Contains(kind));
  EXPECT_EQ(std::ranges::count(kinds, "number"), 6);
  EXPECT_THAT(std::span(kinds).first(20), testing::IsSupersetOf({"axis", "broadcast"}));
}

TEST(Mutation, TwoUsesOfAnInputTakeTwoResultsOfOneStep) {
  Case c = scaled_softmax();
  c.steps[0].args[1] = Ref{"x"};
  Random random(1);
  changes::sibling_result({c, traces_of(c)}).at(0)(c, random);
  EXPECT_EQ(c.inputs[0].spec.type.shape, Shape({2, 2, 3}));
  EXPECT_THAT(refs_of(c.steps.at(1)),
              testing::UnorderedElementsAre(Ref{"pair", 0}, Ref{"pair", 1}));
}

TEST(Mutation, AnotherOrderOfAxesGivesTheSameShape) {
  const Case own{"c",
                 {{"x", {{Dtype::float32, {2, 3, 4}}}}},
                 {{"out", "aten::transpose.int", {Ref{"x"}, int64_t{1}, int64_t{2}}}},
                 {{"out"}}};
  Evaluation shapes;
  shapes.steps["out"].results = {{Dtype::float32, {2, 4, 3}}};
  Random random(1);
  std::set<Shape> stored;
  for (int draw = 0; draw < 60; ++draw) {
    Case c = own;
    changes::another_order({own, shapes}).at(0)(c, random);
    Shape given;
    for (const Arg& axis : *c.steps[0].args.at(1).get<Args>())
      given.push_back(c.inputs[0].spec.type.shape.at(static_cast<size_t>(*axis.get<int64_t>())));
    EXPECT_EQ(given, Shape({2, 4, 3}));
    stored.insert(c.inputs[0].spec.type.shape);
  }
  EXPECT_EQ(stored.size(), 6U);
}

TEST(Mutation, ALayerIsLoweredToProductsOfItsTurnedWeight) {
  const Case own{"c",
                 {{"x", {kMatrixType}},
                  {"w", {.type = {Dtype::float32, {5, 3}}, .constant = true}},
                  {"b", {{Dtype::float32, {5}}}}},
                 {{"out", "aten::linear.default", {Ref{"x"}, Ref{"w"}, Ref{"b"}}}},
                 {{"out"}}};
  Evaluation shapes;
  shapes.steps["out"].results = {{Dtype::float32, {2, 5}}};
  Random random(1);
  std::vector<std::string> last_ops;
  for (const changes::Change& change : changes::lowered({own, shapes})) {
    Case c = own;
    change(c, random);
    const TensorSpec& weight = find_input(c, refs_of(c.steps[0]).back().name)->spec;
    EXPECT_EQ(weight.type.shape, Shape({3, 5}));
    EXPECT_TRUE(weight.constant);
    last_ops.push_back(find_step(c, c.outputs.at(0).name)->op);
  }
  EXPECT_THAT(last_ops, testing::ElementsAre("aten::add.Tensor", "aten::addmm.default"));
}

TEST(Mutation, AStepGoesBetweenTwoOthers) {
  const auto made = near_misses();
  for (const Case& c : made.at("between")) {
    EXPECT_EQ(c.steps.size(), 4U);
    EXPECT_EQ(c.steps.front().name, "sum");
    EXPECT_EQ(c.outputs, scaled_softmax().outputs);
  }
}

TEST(Mutation, AStepWritesOverItsOperandUnlessThatIsAWeight) {
  Case c = scaled_softmax();
  const Evaluation shapes = traces_of(c);
  EXPECT_EQ(changes::step_in_place({c, shapes}).size(), 2U);
  c.inputs[0].spec.constant = true;
  Random random(1);
  changes::step_in_place({c, shapes}).at(0)(c, random);
  EXPECT_EQ(c.steps[1].op, "aten::mul_");
}

TEST(Mutation, AnotherAxisIsNotTheSameOneFromTheOtherEnd) {
  const auto made = near_misses();
  for (const Case& c : made.at("axis")) EXPECT_EQ(c.steps.back().args[1], Arg(int64_t{-2}));
}

TEST(Mutation, TheSameAxisIsCountedFromTheOtherEnd) {
  const auto made = near_misses();
  for (const Case& c : made.at("backwards")) EXPECT_EQ(c.steps.back().args[1], Arg(int64_t{1}));
}

TEST(Mutation, AListOfSizesKeepsItsSum) {
  const Case c{"c",
               {{"x", {kMatrixType}}},
               {{"out", "aten::split_with_sizes.default", {Ref{"x"}, int_list({2, 1})}}},
               {{"out"}}};
  Evaluation shapes;
  shapes.steps["out"].parameters = {{"self"}, {"split_sizes"}};
  Random random(1);
  std::vector<Arg> lists;
  for (const changes::Change& change : changes::another_list({c, shapes})) {
    Case changed = c;
    change(changed, random);
    lists.push_back(changed.steps[0].args[1]);
  }
  EXPECT_THAT(lists, testing::IsSupersetOf({Arg(int_list({1, 2})), Arg(int_list({1, 1, 1}))}));
}

TEST(Mutation, AnotherWindowHasAsManyElements) {
  const Case c{"c",
               {{"x", {{Dtype::float32, {2, 5}}}}},
               {{"out", "aten::slice.Tensor", {Ref{"x"}, int64_t{-1}, int64_t{-3}}}},
               {{"out"}}};
  Random random(1);
  const Evaluation shapes = traces_of(c);
  std::vector<Args> windows;
  for (const changes::Change& change : changes::another_window({c, shapes})) {
    Case changed = c;
    change(changed, random);
    windows.emplace_back(changed.steps[0].args.begin() + 2, changed.steps[0].args.end());
  }
  const auto window = [](int64_t start, int64_t end, int64_t step) {
    return Args{start, end, step};
  };
  EXPECT_THAT(windows, testing::ElementsAre(window(0, 3, 1), window(0, 5, 2), window(1, 4, 1),
                                            window(2, 5, 1)));
}

TEST(Mutation, ATwinBringsTheWeightThatItNeeds) {
  Case c = scaled_softmax();
  c.steps.pop_back();
  c.outputs = {{"scaled"}};
  const Evaluation shapes = traces_of(c);
  Random random(1);
  changes::twin_step({c, shapes}).back()(c, random);
  EXPECT_NE(find_input(c, refs_of(c.steps.back()).at(0).name), nullptr);
}

TEST(Mutation, OneOfTwoUsesOfAResultGetsAStepOfItsOwn) {
  Case c = scaled_softmax();
  EXPECT_THAT(changes::unshared_step({c, traces_of(c)}), testing::IsEmpty());
  c.steps[1].args[1] = Ref{"sum"};
  const Evaluation shapes = traces_of(c);
  Random random(1);
  changes::unshared_step({c, shapes}).at(0)(c, random);
  EXPECT_EQ(c.steps[1].op, "aten::add.Tensor");
  EXPECT_THAT(refs_of(c.steps[2]), testing::ElementsAre(Ref{"sum"}, Ref{c.steps[1].name}));
}

TEST(Mutation, AnOperatorThatTheBackendLookedForGoesIntoTheCase) {
  const Case c = scaled_softmax();
  const Evaluation shapes = traces_of(c);
  const std::vector<std::string> looked_for = {"unsqueeze"};
  Random random(1);
  std::set<std::string> spellings;
  for (int draw = 0; draw < 200; ++draw) {
    Mutations mutations = mutations_of(c, shapes, random, {true, looked_for});
    const auto changed = mutations.kind == "wanted" ? mutations.next(c, random) : std::nullopt;
    if (!changed) continue;
    std::string ops;
    for (const Step& step : changed->steps) ops += std::string(base_name(step.op)) + " ";
    EXPECT_THAT(ops, testing::HasSubstr("unsqueeze"));
    spellings.insert(ops);
  }
  EXPECT_THAT(spellings,
              testing::IsSupersetOf({"unsqueeze add mul softmax ", "add unsqueeze softmax ",
                                     "add mul softmax unsqueeze "}));
}

TEST(Mutation, TheStepsComeTwiceAndShareSomeInputs) {
  std::set<size_t> inputs;
  for (const auto made = near_misses(); const Case& c : made.at("doubled")) {
    EXPECT_EQ(c.steps.size(), 6U);
    EXPECT_EQ(c.outputs.size(), 2U);
    inputs.insert(c.inputs.size());
  }
  EXPECT_THAT(inputs, testing::Contains(3U));
}

TEST(Mutation, AWeightGetsATwinThatDiffersInOneThing) {
  Case own = scaled_softmax();
  own.inputs[1].spec.constant = true;
  Random random(1);
  for (int draw = 0; draw < 20; ++draw) {
    Case c = own;
    changes::alike_weight({own, traces_of(own)}).at(0)(c, random);
    const Tensor first = input_values(c.inputs[1], 0);
    const Tensor second = input_values(c.inputs.at(2), 0);
    std::vector<double> values(6), others(6);
    first.read(0, values);
    second.read(0, others);
    EXPECT_NE(values == others, c.inputs[1].spec.type == c.inputs[2].spec.type);
  }
}

TEST(Mutation, AnInputBecomesAViewOfATensorThatIsStillNeeded) {
  Case c = scaled_softmax();
  Random random(1);
  changes::viewed_operand({c, traces_of(c)}).at(0)(c, random);
  EXPECT_EQ(c.steps[1].op, "aten::slice.Tensor");
  EXPECT_EQ(refs_of(c.steps[2]).at(0).name, c.steps[1].name);
  EXPECT_EQ(refs_of(c.steps.back()), refs_of(c.steps[1]));
}

TEST(Mutation, TheResultIsUsedOrAnInputIsMadeInTheGraph) {
  const auto made = near_misses();
  for (const Case& c : made.at("used"))
    EXPECT_THAT(refs_of(c.steps.back()), testing::Contains(Ref{"out"}));
  for (const Case& c : made.at("filled")) {
    EXPECT_EQ(c.steps[0].op, "aten::full.default");
    EXPECT_EQ(c.inputs.size(), 1U);
  }
}

TEST(Mutation, AUsersOwnSizesAreNeverDrawnAfresh) {
  const Case c = scaled_softmax();
  EXPECT_FALSE(changes::drawn_afresh({c, traces_of(c)}).empty());
  EXPECT_TRUE(changes::drawn_afresh({c, traces_of(c), {}, true}).empty());
}

TEST(Mutation, LeavesAloneWhatAChangeCouldMakeUndefined) {
  Case c = scaled_softmax();
  EXPECT_TRUE(can_be_mutated(c));
  c.steps[0].op = "aten::add_.Tensor";
  EXPECT_FALSE(can_be_mutated(c));
}

TEST(Mutation, ACastToAnIntegerIsDefinedOnlyOnValuesThatAreSureToFit) {
  const auto is_defined = [](const char* operand, Dtype to) {
    Case c = scaled_softmax();
    c.steps.back() = {"out", "aten::to.dtype", {Ref{operand}, to}};
    return has_defined_casts(c, traces_of(c));
  };
  EXPECT_TRUE(is_defined("x", Dtype::int32));
  EXPECT_TRUE(is_defined("scaled", Dtype::float64));
  EXPECT_FALSE(is_defined("x", Dtype::uint8));
  EXPECT_FALSE(is_defined("scaled", Dtype::int32));
}

TEST(CatalogSchedule, RunsEveryPatternAsItIsWrittenWithinThreeRoundsAndFusionsInTheFirst) {
  CatalogSchedule schedule({}, 1);
  std::map<size_t, int> first_round;
  for (int round = 1; round <= 3; ++round) {
    for (const CaseDraw& draw : schedule.next_round(0)) {
      if (draw.source == CaseDraw::Source::plain && draw.edge == 0)
        first_round.emplace(draw.subject, round);
    }
  }
  for (size_t i = 0; i < subjects().size(); ++i) {
    const Subject& subject = subjects()[i];
    if (!subject.is_pattern) continue;
    ASSERT_TRUE(first_round.contains(i)) << subject.name;
    EXPECT_TRUE(first_round[i] == 1 || !subject.family.starts_with("fused_")) << subject.name;
  }
}

TEST(CatalogSchedule, DrawsStructuresFromTheFirstRoundAndOnlyOfTheChainsAskedFor) {
  const auto count = [](const Territory& territory) {
    std::pair<int, int> near_misses_and_programs;
    for (const CaseDraw& draw : CatalogSchedule(territory, 1).next_round(0)) {
      near_misses_and_programs.first += draw.source == CaseDraw::Source::near_miss ? 1 : 0;
      near_misses_and_programs.second += subjects()[draw.subject].random_program != nullptr ? 1 : 0;
    }
    return near_misses_and_programs;
  };
  EXPECT_THAT(count({}), testing::Pair(testing::Gt(30), testing::Gt(10)));
  EXPECT_THAT(count({{"aten::i0"}}), testing::Pair(0, 0));
}

}  // namespace
}  // namespace opcliff
