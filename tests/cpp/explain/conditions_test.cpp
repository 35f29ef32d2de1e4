// Plants a condition on the shape of one operator's input, and holds what `explain` states against
// the plant itself, on thousands of shapes that it has not run.

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <bit>

#include "explain/explain.h"
#include "fake_runner.h"
#include "support/random.h"
#include "support/text.h"

namespace opcliff {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

int64_t columns_of(const Shape& shape) { return shape.empty() ? 1 : shape.back(); }
int64_t rows_of(const Shape& shape) { return shape.size() < 2 ? 1 : shape.end()[-2]; }

Outcome wrong_if(bool fails) { return {fails ? Verdict::wrong : Verdict::pass}; }

/// `plant` takes the input's shape.
template <class Plant>
Finding explain_exp(const Shape& shape, Plant plant, const ExplainOptions& options = {},
                    const Backend& backend = {.name = "fake"}) {
  FakeRunner runner([&](const Case& c, const Evaluation&) {
    return c.steps[0].op == "aten::exp" ? Result{plant(c.inputs[0].spec.type.shape)}
                                        : Result{{Verdict::pass}};
  });
  const Case c{"planted",
               {{"x", {{Dtype::float32, shape}, Normal{}}}},
               {{"y", "aten::exp", {Ref{"x"}}}},
               {{"y"}}};
  return explain(runner, c, backend, options).finding.value();
}

std::vector<std::string> stated(const Finding& finding) {
  std::vector<std::string> words;
  for (const Condition& condition : finding.conditions) words.push_back(summarise(condition));
  return words;
}

struct PlantedCondition {
  std::string name;
  /// Of the rows and the columns.
  std::function<bool(int64_t, int64_t)> fails;
};

std::vector<PlantedCondition> planted_conditions() {
  std::vector<PlantedCondition> all;
  const auto add = [&](const std::string& name, auto fails) { all.push_back({name, fails}); };
  for (const int64_t m : {2, 3, 4, 7, 8, 12, 16, 32, 48, 64, 100, 128, 256}) {
    const std::string of = " of " + std::to_string(m);
    add("no multiple" + of, [m](int64_t, int64_t n) { return n % m != 0; });
    add("a multiple" + of, [m](int64_t, int64_t n) { return n % m == 0; });
    add("a tail past a tile" + of, [m](int64_t, int64_t n) { return n > m && n % m != 0; });
    add("one past a multiple" + of, [m](int64_t, int64_t n) { return n > 1 && n % m == 1; });
    add("a count that is no multiple" + of, [m](int64_t r, int64_t n) { return r * n % m != 0; });
  }
  add("a power of two",
      [](int64_t, int64_t n) { return std::has_single_bit(static_cast<uint64_t>(n)); });
  add("no power of two",
      [](int64_t, int64_t n) { return !std::has_single_bit(static_cast<uint64_t>(n)); });
  add("no power of two, past 100",
      [](int64_t, int64_t n) { return n > 100 && !std::has_single_bit(static_cast<uint64_t>(n)); });
  add("a short tail", [](int64_t, int64_t n) { return n % 32 >= 1 && n % 32 <= 5; });
  add("a long tail", [](int64_t, int64_t n) { return n % 16 > 8; });
  add("scattered remainders", [](int64_t, int64_t n) { return n % 8 == 3 || n % 8 == 6; });
  add("a tail in a window", [](int64_t, int64_t n) { return n % 8 != 0 && n > 20 && n < 300; });
  add("a tail past 1,000", [](int64_t, int64_t n) { return n % 4 != 0 && n > 1000; });
  add("a tail of a large count", [](int64_t r, int64_t n) { return n % 8 != 0 && r * n > 4096; });
  add("a count that is a multiple", [](int64_t r, int64_t n) { return r * n % 16 == 0; });
  add("odd rows", [](int64_t r, int64_t) { return r % 2 == 1 && r > 1; });
  add("tails on both axes", [](int64_t r, int64_t n) { return r % 4 != 0 && n % 8 != 0; });
  add("a tail, and several rows", [](int64_t r, int64_t n) { return r >= 3 && n % 8 != 0; });
  add("at most 7", [](int64_t, int64_t n) { return n <= 7; });
  add("a window", [](int64_t, int64_t n) { return n >= 33 && n <= 63; });
  add("exactly 96", [](int64_t, int64_t n) { return n == 96; });
  add("small or large", [](int64_t, int64_t n) { return n <= 3 || n >= 1000; });
  add("two windows",
      [](int64_t, int64_t n) { return (n >= 5 && n <= 20) || (n >= 60 && n <= 200); });
  return all;
}

Shape any_matrix(Random& random) {
  return {random.between(1, int64_t{1} << random.between(1, 5)),
          random.between(1, int64_t{1} << random.between(2, 12))};
}

/// The first of many shapes on which the conditions and the plant disagree; empty if there is none.
std::string counterexample(const Finding& finding, const PlantedCondition& plant) {
  std::vector<Condition> conditions;
  for (const Condition& each : finding.conditions)
    conditions.push_back(condition_from_json(to_json(each)));
  Random random(7);
  for (int draw = 0; draw < 4000; ++draw) {
    const TensorType type{Dtype::float32, any_matrix(random)};
    const bool allowed =
        std::ranges::all_of(conditions, [&](const Condition& each) { return allows(each, type); });
    if (allowed != plant.fails(type.shape[0], type.shape[1])) return type_text(type);
  }
  return {};
}

TEST(TrueConditions, HoldOnShapesThatWereNeverRun) {
  Random random(3);
  for (const PlantedCondition& plant : planted_conditions()) {
    for (int start = 0; start < 2; ++start) {
      Shape shape = any_matrix(random);
      while (!plant.fails(shape[0], shape[1])) shape = any_matrix(random);
      const Finding finding = explain_exp(shape, [&](const Shape& each) {
        return wrong_if(plant.fails(numel(each) / columns_of(each), columns_of(each)));
      });
      EXPECT_EQ(counterexample(finding, plant), "")
          << plant.name << " from " << shape_text(shape) << " to " << inputs_text(finding.reduced)
          << ": " << join(stated(finding), "; ") << " " << join(finding.notes, " ");
    }
  }
}

TEST(TrueConditions, ATailIsNoUpperBound) {
  const Finding finding =
      explain_exp({4, 13}, [](const Shape& shape) { return wrong_if(columns_of(shape) % 8 != 0); });
  EXPECT_THAT(stated(finding), ElementsAre("last axis not a multiple of 8"));
  EXPECT_THAT(finding.notes, IsEmpty());
  EXPECT_LT(finding.runs, 100);
}

TEST(TrueConditions, ATailThatFadesIsNoUpperBoundEither) {
  const Finding finding = explain_exp({4, 13}, [](const Shape& shape) {
    const int64_t n = columns_of(shape);
    const double units = 1e5 * static_cast<double>(n % 8) / static_cast<double>(n);
    Result result{wrong_if(units > 50)};
    result.units = units;
    if (units > 50) result.mismatch = Mismatch{};
    return result;
  });
  EXPECT_THAT(stated(finding), ElementsAre("last axis not a multiple of 8"));
  EXPECT_THAT(finding.notes, ElementsAre(HasSubstr("fades")));
}

TEST(TrueConditions, NoneIsStatedWhereNoneFits) {
  const Finding scattered = explain_exp({2, 1}, [](const Shape& shape) {
    const auto n = static_cast<uint64_t>(columns_of(shape));
    return wrong_if(n == 1 || Random(n).chance(0.5));
  });
  const Finding not_square = explain_exp(
      {3, 5}, [](const Shape& shape) { return wrong_if(rows_of(shape) != columns_of(shape)); });
  EXPECT_THAT(stated(scattered), IsEmpty());
  EXPECT_THAT(stated(not_square), testing::IsSubsetOf({"at least 2 elements", "rank at least 1"}));
  for (const Finding& finding : {scattered, not_square})
    EXPECT_THAT(finding.notes, Contains(HasSubstr("No simple condition")));
}

TEST(TrueConditions, ARareValueIsNoThreshold) {
  FakeRunner runner([](const Case& c, const Evaluation&) {
    const Tensor values = input_values(c.inputs[0], 0);
    Result result{{Verdict::pass}};
    for (int64_t i = 0; i < std::min<int64_t>(values.numel(), 1 << 14); ++i) {
      if (to_double(values.at(i)) > 3.1) result = {{Verdict::wrong}, {}, {}, {}, Mismatch{}};
    }
    return result;
  });
  const Case c{"planted",
               {{"x", {{Dtype::float32, {8, 1000}}, Normal{}}}},
               {{"y", "aten::exp", {Ref{"x"}}}},
               {{"y"}}};
  const Finding finding = explain(runner, c, {.name = "fake"}, {}).finding.value();
  EXPECT_THAT(std::ranges::count_if(finding.conditions, is_on_size), 0) << stated(finding)[0];
  EXPECT_THAT(finding.notes, Contains(HasSubstr("rare value")));
}

TEST(TrueConditions, ARankThatPassesBetweenTwoThatFailIsNoBound) {
  const Finding finding = explain_exp({2, 2, 2, 2}, [](const Shape& shape) {
    return wrong_if(shape.size() == 2 || shape.size() == 4);
  });
  for (size_t rank = 1; rank < 8; ++rank) {
    const auto holds = [&](const Condition& each) {
      return allows(each, TensorType{Dtype::float32, Shape(rank, 1)});
    };
    EXPECT_EQ(std::ranges::all_of(finding.conditions, holds), rank == 2 || rank == 4) << rank;
  }
}

TEST(TrueConditions, ARunThatProvesNothingBoundsNothing) {
  for (const Verdict verdict : {Verdict::inconclusive, Verdict::skipped}) {
    const Finding finding = explain_exp({3, 40}, [&](const Shape& shape) {
      return Outcome{numel(shape) >= 10 && numel(shape) <= 500 ? Verdict::wrong : verdict};
    });
    EXPECT_THAT(stated(finding), IsEmpty());
    EXPECT_EQ(numel(finding.reduced.inputs[0].spec.type.shape), 10);
    EXPECT_FALSE(finding.result.rate);
  }
}

TEST(TrueConditions, WhatAnEarlierReleaseSavedStillLoads) {
  const Condition tail = condition_from_json(Json::parse(
      R"({"quantity": "remainder", "of": "x", "axis": -1, "modulus": 4, "values": [1, 3]})"));
  EXPECT_TRUE(allows(tail, TensorType{Dtype::float32, {2, 7}}));
  EXPECT_FALSE(allows(tail, TensorType{Dtype::float32, {3, 6}}));
}

TEST(UnstableFault, GetsItsRateAndNoFalseCondition) {
  for (const double rate : {0.3, 0.5, 0.75, 0.9}) {
    for (uint64_t seed = 0; seed < 10; ++seed) {
      Random random(seed);
      const Finding finding =
          explain_exp({3, 40},
                      [&](const Shape& shape) {
                        return wrong_if(columns_of(shape) >= 20 && random.chance(rate));
                      },
                      {.known = Result{{Verdict::wrong}}});
      EXPECT_TRUE(finding.result.rate) << rate << " " << seed;
      for (const std::string& words : stated(finding)) {
        EXPECT_THAT(words, testing::AnyOf("last axis of at least 20", "rank at least 1"))
            << rate << " " << seed;
      }
    }
  }
}

TEST(UnstableFault, ThatNeverRepeatsKeepsItsVerdictAndItsCase) {
  for (const Verdict verdict : {Verdict::wrong, Verdict::crash, Verdict::hang}) {
    for (const bool confirmed : {false, true}) {
      Result once{{verdict, Stage::run, "the evidence"}};
      if (!confirmed) once.rate = {1, 3};
      const Finding finding =
          explain_exp({3, 40}, [](const Shape&) { return wrong_if(false); }, {.known = once});
      EXPECT_EQ(finding.result.verdict, verdict);
      EXPECT_EQ(finding.result.message, "the evidence");
      EXPECT_EQ(finding.result.rate.value_or(Rate()).failures, 1);
      EXPECT_GT(finding.tries, 4);
      EXPECT_EQ(inputs_text(finding.reduced), "x: float32[3,40]");
      EXPECT_THAT(finding.conditions, IsEmpty());
      EXPECT_THAT(finding.notes, ElementsAre(HasSubstr("too seldom")));
    }
  }
}

TEST(Conditions, AMoveOffTheDeviceIsNoEdgeOfItsFault) {
  const Backend accelerator{.name = "fake", .accelerator = true};
  const auto explain_where = [&](bool fault_is_off_device) {
    const auto plant = [=](const Shape& shape) {
      Result result{{numel(shape) < 1000 ? Verdict::fallback : Verdict::wrong}};
      result.off_device = fault_is_off_device || result.verdict == Verdict::fallback;
      return result;
    };
    return explain_exp({5000}, plant, {}, accelerator);
  };
  const Finding moved = explain_where(false);
  EXPECT_THAT(moved.conditions, IsEmpty());
  EXPECT_THAT(moved.notes, Contains(HasSubstr("off the device")));
  EXPECT_FALSE(explain_where(true).conditions.empty());
}

TEST(TrueConditions, NoClassOfValuesIsNeededThatTheReducedCaseLacks) {
  FakeRunner runner([](const Case& c, const Evaluation&) {
    const Tensor x = input_values(c.inputs[0], 0);
    bool large = false;
    for (int64_t i = 0; i < x.numel(); ++i) large = large || to_double(x.at(i)) >= 20;
    return Result{wrong_if(large)};
  });
  const Case c{"planted",
               {{"x", {{Dtype::int32, {8}}, RandInt{0, 100}}}},
               {{"y", "aten::abs", {Ref{"x"}}}},
               {{"y"}}};
  const Finding finding = explain(runner, c, {.name = "fake"}, {}).finding.value();
  EXPECT_THAT(stated(finding), testing::Not(Contains(HasSubstr("zero"))));
}

}  // namespace
}  // namespace opcliff
