#include "oracle/oracle.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "oracle/echo.h"
#include "oracle/limits.h"
#include "oracle/novelty.h"
#include "oracle/other_values.h"
#include "oracle/pooled.h"
#include "oracle/traits.h"
#include "stand_in_reference.h"

namespace opcliff {
namespace {

using testing::Contains;
using testing::HasSubstr;

/// Of both signs, and between 1 and 2 in size.
Reals ordinary_values(size_t count, uint64_t seed = 1) {
  Random random(seed);
  Reals values(count);
  for (double& value : values) {
    const double drawn = signed_unit(random);
    value = drawn + std::copysign(1, drawn);
  }
  return values;
}

/// One output, of which a test spoils a copy.
struct Subject {
  Dtype dtype;
  std::vector<std::string> ops = {"exp"};
  Reals right = ordinary_values(2048);
  StandInReference reference{right, dtype};
  Rules rules;

  Judgement judge_values(const Reals& got) {
    const auto [c, eager] = chain_of(ops, tensor_of(right, dtype));
    return judge(c, eager, {tensor_of(got, dtype)}, rules, reference);
  }
  Judgement scaled(double factor) {
    Reals got = right;
    for (double& value : got) value *= factor;
    return judge_values(got);
  }
  /// Each value off by up to so many ULP, either way.
  Judgement scattered(double ulps) {
    Random random(7);
    Reals got = right;
    for (double& value : got) value *= 1 + ulps * epsilon(dtype) * signed_unit(random);
    return judge_values(got);
  }
};

TEST(Oracle, NothingIsAPassByDefault) {
  EXPECT_EQ(Judgement().verdict, Verdict::inconclusive);
  StandInReference reference({}, Dtype::float32);
  EXPECT_EQ(judge({}, {}, {}, {}, reference).verdict, Verdict::inconclusive);
}

TEST(Oracle, NoiseThatThereWasNoTimeToMeasureIsNoFault) {
  for (const int runs : {1, 1000}) {
    Subject subject{Dtype::float32};
    subject.reference.gain = subject.reference.narrow_gain = 1e5;
    subject.reference.most_precise_runs = runs;
    EXPECT_EQ(subject.scattered(1e4).verdict, runs == 1 ? Verdict::inconclusive : Verdict::pass);
  }
}

TEST(Oracle, RoundingPassesWithoutAFloat64Run) {
  for (const Dtype dtype : {Dtype::float32, Dtype::float16, Dtype::bfloat16}) {
    Subject subject{dtype};
    EXPECT_EQ(subject.scattered(0.5).verdict, Verdict::pass) << name(dtype);
    EXPECT_EQ(subject.reference.precise_runs, 0) << name(dtype);
  }
}

TEST(Oracle, AFloat64ResultThatItsSubstituteCannotHoldIsNoPass) {
  const auto verdict = [](const Reals& right, const Reals& got) {
    StandInReference reference(right, Dtype::float64);
    const auto [c, eager] = chain_of({"neg"}, tensor_of(right, Dtype::float64));
    const Rules rules{.substitutes = {{Dtype::float64, {Dtype::float32}}}};
    return judge(c, eager, {tensor_of(got, Dtype::float32)}, rules, reference).verdict;
  };
  EXPECT_EQ(verdict({1, 1e-60}, {1, 0}), Verdict::pass);
  EXPECT_EQ(verdict({1, 1e60}, {1, INFINITY}), Verdict::inconclusive);
  EXPECT_EQ(verdict({1e-60, 1e-70}, {0, 0}), Verdict::inconclusive);
  EXPECT_EQ(verdict({1, 1e60}, {2, INFINITY}), Verdict::wrong);
}

TEST(Oracle, LargeNeighboursHideNothingInAProductOrAMask) {
  const auto verdict = [](const std::string& op, double right, double got) {
    Reals values = ordinary_values(2048);
    values[7] = right;
    Subject subject{Dtype::float16, {op}, values};
    values[7] = got;
    return subject.judge_values(values).verdict;
  };
  EXPECT_EQ(verdict("mul", 1e-3, -1e-3), Verdict::wrong);
  EXPECT_EQ(verdict("exp", 0, 1e-3), Verdict::wrong);
  EXPECT_EQ(verdict("mul", 3e-5, 0), Verdict::pass) << "a flushed subnormal";
  EXPECT_EQ(verdict("log", 1e-3, 0), Verdict::pass) << "near a root";
}

TEST(Oracle, AnOperatorRoundsInTheDtypeOfItsResult) {
  const TensorType narrow{Dtype::bfloat16, {8}};
  EXPECT_EQ(precision_of({"aten::sum.default", {narrow}, {{Dtype::float32, {}}}}, {}),
            Dtype::float32);
  EXPECT_EQ(precision_of({"aten::argmax.default", {narrow}, {{Dtype::int64, {}}}}, {}),
            Dtype::bfloat16);
}

TEST(Oracle, OneBadElementIsFoundAndLocated) {
  Subject subject{Dtype::float16};
  Reals got = subject.right;
  got[1500] = 0;
  const Judgement judgement = subject.judge_values(got);
  EXPECT_EQ(judgement.verdict, Verdict::wrong);
  EXPECT_EQ(judgement.mismatch.value_or(Mismatch()).worst, 1500);
}

TEST(Oracle, ASmallScaleShowsInTheBiasThoughNoElementStandsOut) {
  const Judgement half = Subject{Dtype::float16}.scaled(1.007);
  EXPECT_EQ(half.verdict, Verdict::wrong);
  EXPECT_LT(half.units, 8);
  EXPECT_THAT(half.message, HasSubstr("% too large"));
  EXPECT_GT(half.mismatch.value_or(Mismatch()).bad, 0);
  EXPECT_EQ(Subject{Dtype::bfloat16}.scaled(0.99).verdict, Verdict::imprecise);
}

TEST(Oracle, AResultThatCancelsToNothingHasNoBias) {
  const auto pooled = [](double value, double error) {
    const auto all = [](double each) { return std::vector<double>(96, each); };
    return pool_errors({all(value), all(error), all(0.2), all(1e-9), {all(1)}},
                       limits_for(Dtype::float32, {}), epsilon(Dtype::float32));
  };
  EXPECT_FALSE(pooled(1e-9, 6).biased || pooled(1e-9, 6).wrong);
  EXPECT_TRUE(pooled(1e-9, 1e4).wrong);
  EXPECT_TRUE(pooled(100, 6).wrong);
}

TEST(Oracle, WideScatterShowsInTheRmsError) {
  const Judgement judgement = Subject{Dtype::float16}.scattered(4);
  EXPECT_EQ(judgement.verdict, Verdict::imprecise);
  EXPECT_THAT(judgement.message, HasSubstr("RMS"));
  EXPECT_EQ(Subject{Dtype::float16}.scattered(16).verdict, Verdict::wrong);
}

TEST(Oracle, ALongSumGetsAnAllowanceAndAModelDoesNot) {
  const Judgement one = Subject{Dtype::float16, {"cumsum"}}.scattered(4);
  EXPECT_EQ(one.verdict, Verdict::pass);
  EXPECT_THAT(one.worth_trying, Contains(OtherValues::sparse));
  EXPECT_EQ((Subject{Dtype::float16, std::vector<std::string>(9, "cumsum")}.scattered(4).verdict),
            Verdict::imprecise);
}

TEST(Oracle, WhatANarrowKernelExplainsIsNeverWrong) {
  Subject subject{Dtype::float16, {"cumsum"}};
  subject.reference.narrow_gain = 100;
  const Judgement judgement = subject.scaled(0.9);
  EXPECT_EQ(judgement.verdict, Verdict::imprecise);
  EXPECT_THAT(judgement.worth_trying, Contains(OtherValues::sparse));
  EXPECT_EQ(subject.scaled(-1).verdict, Verdict::wrong);
}

TEST(Oracle, NoiseThatWouldExplainAnythingGivesNoPass) {
  Subject subject{Dtype::float32};
  subject.reference.gain = 0.5 / epsilon(Dtype::float32);
  const Judgement judgement = subject.scattered(0.5 / epsilon(Dtype::float32));
  EXPECT_EQ(judgement.verdict, Verdict::inconclusive);
  EXPECT_FALSE(judgement.powerless);
  EXPECT_THAT(judgement.worth_trying, Contains(OtherValues::normal));
  EXPECT_EQ(subject.scattered(100).verdict, Verdict::pass);
}

TEST(Oracle, ATolerancePastAllMeaningGivesNoPass) {
  Subject subject{Dtype::float32};
  subject.rules.tolerance = Tolerance{0, 10};
  EXPECT_EQ(subject.scaled(0).verdict, Verdict::inconclusive);
  EXPECT_EQ(subject.scaled(0.9).verdict, Verdict::pass);
}

TEST(Oracle, AChainThatEndsInNothingButNanProvesNothing) {
  const Reals nans(8, std::nan(""));
  EXPECT_TRUE((Subject{Dtype::float32, {"log", "exp"}, nans}.scaled(1).powerless));
  EXPECT_EQ((Subject{Dtype::float32, {"log"}, nans}.scaled(1).verdict), Verdict::pass);
}

TEST(Oracle, WhatWasLeftOutIsNamed) {
  const Tensor values = tensor_of({1, 2}, Dtype::float32);
  auto [c, eager] = chain_of({"exp"}, values);
  eager.uncompared = {"the buffer cache"};
  StandInReference reference({1, 2}, Dtype::float32);
  const Judgement judgement = judge(c, eager, {values}, {}, reference);
  EXPECT_EQ(judgement.verdict, Verdict::inconclusive);
  EXPECT_FALSE(judgement.powerless);
  EXPECT_THAT(judgement.message, HasSubstr("the buffer cache"));
  EXPECT_EQ(judge(c, eager, {tensor_of({1, 3}, Dtype::float32)}, {}, reference).verdict,
            Verdict::wrong);
}

TEST(Oracle, AnOutputWithoutPowerDoesNotStopTheNext) {
  const Tensor nans = tensor_of({std::nan("")}, Dtype::float32);
  auto [c, eager] = chain_of({"log", "exp"}, nans);
  eager.outputs.push_back(tensor_of({1}, Dtype::float32));
  c.outputs = eager.sources = {{"s1"}, {"s0"}};
  StandInReference reference({1}, Dtype::float32);
  EXPECT_EQ(judge(c, eager, {nans, tensor_of({2}, Dtype::float32)}, {}, reference).verdict,
            Verdict::wrong);
}

/// The index of the largest of `values`, which `producer` gave.
Verdict verdict_on_argmax(const std::string& producer, const Reals& values, int64_t got) {
  const Tensor operand = tensor_of(values, Dtype::float32);
  const auto index = [](int64_t at) {
    const Tensor tensor(Dtype::int64, {});
    tensor.set(0, at);
    return tensor;
  };
  const Tensor right = index(std::ranges::max_element(values) - values.begin());
  auto [c, eager] = chain_of({producer, "argmax"}, operand);
  eager.outputs = {right};
  eager.steps["s1"].results = eager.steps["s1"].calls[0].results = {right.type()};
  StandInReference reference(values, Dtype::float32);
  reference.variants = [&](const Case& variant) {
    return std::vector{variant.outputs[0].name == "s0" ? operand : right};
  };
  return judge(c, eager, {index(got)}, {}, reference).verdict;
}

TEST(Oracle, AnIndexMustPointAtARightValue) {
  const Reals values = {5, 1, 2, 1, 5};
  EXPECT_EQ(verdict_on_argmax("exp", values, 4), Verdict::pass);
  EXPECT_EQ(verdict_on_argmax("exp", values, 2), Verdict::wrong);
  EXPECT_EQ(verdict_on_argmax("exp", values, 5), Verdict::wrong);
  // Among values that are exactly equal, the first is promised.
  EXPECT_EQ(verdict_on_argmax("abs", values, 4), Verdict::wrong);
}

/// For an operator that draws `count` uniform values, which `spoil` then changes.
Judgement judge_random(size_t count, const std::function<void(Reals&)>& spoil) {
  Random random(3);
  const auto draw = [&] {
    Reals values(count);
    for (double& value : values) value = signed_unit(random);
    return values;
  };
  auto [c, eager] = chain_of({"randn_like"}, tensor_of(draw(), Dtype::float32));
  eager.steps["s0"].calls[0].random = true;
  StandInReference reference({}, Dtype::float32);
  reference.variants = [&](const Case&) { return std::vector{tensor_of(draw(), Dtype::float32)}; };
  Reals got = draw();
  spoil(got);
  return judge(c, eager, {tensor_of(got, Dtype::float32)}, {}, reference);
}

TEST(Oracle, ARandomResultMustBeRandom) {
  const Judgement right = judge_random(1024, [](Reals&) {});
  EXPECT_EQ(right.verdict, Verdict::pass) << right.message;
  EXPECT_EQ(right.varying.size(), 1);
  const std::vector<std::function<void(Reals&)>> faults = {
      [](Reals& got) { std::ranges::fill(got, 0.1); },
      [](Reals& got) { std::ranges::sort(got); },
      [](Reals& got) { got[77] = 1e6; },
      [](Reals& got) { got[77] = 1.05; },
      [](Reals& got) { got[77] = std::nan(""); },
      [](Reals& got) { std::ranges::for_each(got, [](double& value) { value /= 2; }); },
      [](Reals& got) { std::copy_n(got.begin(), 512, got.begin() + 512); },
  };
  for (size_t i = 0; i < faults.size(); ++i) {
    EXPECT_EQ(judge_random(1024, faults[i]).verdict, Verdict::wrong) << i;
  }
  EXPECT_EQ(judge_random(4, [](Reals&) {}).verdict, Verdict::inconclusive);
}

TEST(Novelty, KnowsWhichValuesOccurAndWhere) {
  Random random(5);
  std::vector<Draw> draws(64);
  for (Draw& draw : draws) {
    draw = {7};
    while (draw.size() < 32) draw.push_back(static_cast<double>(2 * random.between(0, 4)));
  }
  const Novelty novelty(draws, 0);
  Draw got = draws[0];
  EXPECT_THAT(novelty.of(got, Novelty::Kind::between), testing::IsEmpty());
  got[0] = 4;
  got[1] = 3;
  got[2] = 10;
  EXPECT_THAT(novelty.of(got, Novelty::Kind::for_its_place), testing::ElementsAre(4));
  EXPECT_THAT(novelty.of(got, Novelty::Kind::beyond_all), testing::ElementsAre(10));
  EXPECT_THAT(novelty.of(got, Novelty::Kind::between), testing::ElementsAre(3, 10));
}

TEST(Limits, HalfTheSignificandIsWrongHoweverLongTheSum) {
  const Lineage endless{.terms = 1 << 30, .longest = 1 << 30};
  EXPECT_NEAR(limits_for(Dtype::float32, endless).worst.wrong, 2896, 1);
  EXPECT_EQ(limits_for(Dtype::float16, endless).worst.wrong, 32);
  EXPECT_EQ(limits_for(Dtype::float16, endless).worst.pass, 16);
  EXPECT_EQ(limits_for(Dtype::float16, {}).worst.pass, 8);
  EXPECT_EQ(limits_for(Dtype::float32, {.terms = 4096}).worst.pass, 72);
}

TEST(Traits, ANormsLengthIsThatOfOneGroup) {
  const TensorType image{Dtype::float16, {2, 8, 14, 14}};
  EXPECT_EQ(
      terms_of(
          {.op = "aten::group_norm", .operands = {image}, .results = {image}, .integers = {4}}),
      392);
  EXPECT_EQ(
      terms_of(
          {.op = "aten::layer_norm", .operands = {image}, .results = {image}, .integers = {14}}),
      14);
  EXPECT_EQ(terms_of({"aten::instance_norm", {image}, {image}}), 196);
}

TEST(Traits, OnlySomeCallsCountRows) {
  const TensorType matrix{Dtype::float32, {9, 4}};
  EXPECT_TRUE(counts_rows({"aten::triu", {matrix}}));
  EXPECT_FALSE(counts_rows({"aten::triu", {{Dtype::float32, {9, 4, 4}}}}));
  EXPECT_TRUE(counts_rows({.op = "aten::roll", .operands = {matrix}, .integers = {120, -2}}));
  EXPECT_FALSE(counts_rows({.op = "aten::roll", .operands = {matrix}, .integers = {120, 1}}));
}

TEST(OtherValues, KeepWeightsUnlessTheyMustBeExact) {
  auto [c, eager] = chain_of({"cumsum"}, tensor_of(Reals(64), Dtype::float16));
  c.inputs.push_back({"w", {.type = {Dtype::float16, {4}}, .fill = Arange{}, .constant = true}});
  const auto weight = [own = c, trace = eager](OtherValues values) {
    return with_values(values, own, trace, {}, 0).value_or(Case{.inputs = {{}, {}}}).inputs[1].spec;
  };
  EXPECT_TRUE(std::holds_alternative<Arange>(weight(OtherValues::normal).fill));
  EXPECT_TRUE(std::holds_alternative<RandInt>(weight(OtherValues::exact).fill));
  EXPECT_TRUE(std::holds_alternative<Bernoulli>(weight(OtherValues::sparse).fill));
  EXPECT_EQ(reals_of(generate(weight(OtherValues::float32), 0)), (Reals{0, 1, 2, 3}));
  EXPECT_FALSE(with_values(OtherValues::float32, c, eager, {.precision = Dtype::float16}, 0));
}

TEST(Echo, FindsAFloat32FaultUnderLargerRounding) {
  const Reals right = ordinary_values(8192);
  const Reals pattern = ordinary_values(8192, 2);
  const auto off_by = [&](double size, Dtype dtype) {
    Reals values = right;
    for (size_t i = 0; i < values.size(); ++i) values[i] += size * pattern[i];
    return tensor_of(values, dtype);
  };
  const Tensor eager = off_by(0, Dtype::float16);
  const Tensor truth = off_by(0, Dtype::float32);
  const Tensor faulty = off_by(1e-4, Dtype::float32);
  EXPECT_EQ(find_echo(off_by(1e-4, Dtype::float16), eager, faulty, truth), Echo::present);
  EXPECT_EQ(find_echo(eager, eager, faulty, truth), Echo::absent);
  EXPECT_EQ(find_echo(eager, eager, off_by(1e-6, Dtype::float32), truth), Echo::unclear);
  // A backend that works in float16 whatever it is given.
  EXPECT_EQ(find_echo(eager, eager, eager.to(Dtype::float32), truth), Echo::absent);
}

}  // namespace
}  // namespace opcliff
