// Tail lengths and parameters' ranges, against a fake backend.

#include <gmock/gmock.h>

#include "fake_runner.h"
#include "graph/sweep.h"
#include "hunt/catalog_schedule.h"
#include "hunt/parameters.h"
#include "hunt/variations.h"

namespace opcliff {
namespace {

/// Its first step is an `add` under any name. That has the parameters of this list, and rejects an
/// `alpha` of 3.
class RunnerWithParameters : public FakeRunner {
 public:
  RunnerWithParameters()
      : FakeRunner([](const Case&, const Evaluation&) { return Outcome{Verdict::pass}; }) {}

  std::optional<Evaluation> evaluate(const Case& c, const Backend& backend, bool values) override {
    Case plain = c;
    plain.steps[0].op = "aten::add";
    auto evaluation = FakeRunner::evaluate(plain, backend, values);
    const Arg* alpha = find_arg(c.steps[0], 3, "alpha");
    if (!evaluation || (alpha != nullptr && *alpha == Arg(3.0))) return std::nullopt;
    evaluation->steps["out"].parameters = {
        {"self"}, {"other"}, {"reduction", int64_t{1}}, {"alpha", 1.0}};
    return evaluation;
  }
};

Case sum_of_two_matrices() {
  const TensorSpec spec{{Dtype::float32, {8, 40}}};
  return {"c", {{"x", spec}, {"y", spec}}, {{"out", "aten::add", {Ref{"x"}, Ref{"y"}}}}, {{"out"}}};
}

TEST(Tails, OneSweepMeetsEveryTailOfARowAndOfTheFlatTensor) {
  RunnerWithParameters runner;
  const Backend backend;
  Prober prober(runner, backend);
  Random random(1);
  const Case c = at_every_size(prober, sum_of_two_matrices(), 0, 1 << 20, random).value();
  std::set<int64_t> of_rows;
  std::set<int64_t> of_all;
  int64_t longest = 0;
  for (int sample = 0; sample < samples_of(c); ++sample) {
    const Shape shape = shape_at(c.inputs[0], sample);
    EXPECT_EQ(shape, shape_at(c.inputs[1], sample));
    longest = std::max(longest, shape[1]);
    if (shape[1] <= 64 || shape[1] > 128) continue;
    of_rows.insert(shape[1] % 32);
    of_all.insert(numel(shape) % 32);
  }
  EXPECT_GT(longest, 1 << 16);
  EXPECT_EQ(of_rows.size(), 32U);
  EXPECT_EQ(of_all.size(), 32U);
}

TEST(Tails, TwoVisitsAtFixedSizesMeetEveryTailOfTheWidestVector) {
  RunnerWithParameters runner;
  const Backend backend;
  Prober prober(runner, backend);
  std::set<int64_t> tails;
  for (size_t visit = 0; visit < 2; ++visit) {
    for (const Case& c : at_every_tail({prober, sum_of_two_matrices()}, visit)) {
      EXPECT_FALSE(is_symbolic(c));
      tails.insert(c.inputs[0].spec.type.shape[1] % 64);
    }
  }
  EXPECT_EQ(tails.size(), 64U);
}

TEST(Tails, NoneForAnOperatorThatTrustsItsCaller) {
  EXPECT_TRUE(trusts_its_caller({"out", "aten::native_layer_norm_backward.default"}));
  EXPECT_FALSE(trusts_its_caller({"out", "aten::layer_norm.default"}));
}

TEST(SymbolicCases, NoneForAnOperatorThatTrustsItsCaller) {
  RunnerWithParameters runner;
  const Backend backend;
  Prober prober(runner, backend);
  Case c = sum_of_two_matrices();
  EXPECT_TRUE(made_symbolic({prober, c}, 0));
  c.steps[0].op = "aten::add_backward";
  ASSERT_NE(prober.shapes(c), nullptr);
  EXPECT_FALSE(made_symbolic({prober, c}, 0));
}

TEST(Parameters, OneLeftAtItsDefaultGetsItsRangeAndAnEnumerationDoesNot) {
  RunnerWithParameters runner;
  const Backend backend;
  Prober prober(runner, backend);
  Random random(1);
  std::set<double> alphas;
  for (const Case& c : with_other_parameters(prober, sum_of_two_matrices(), random)) {
    EXPECT_EQ(c.steps[0].args, sum_of_two_matrices().steps[0].args);
    ASSERT_THAT(c.steps[0].kwargs, testing::ElementsAre(testing::Field(&NamedArg::name, "alpha")));
    alphas.insert(*c.steps[0].kwargs[0].value.get<double>());
  }
  EXPECT_THAT(alphas, testing::IsSupersetOf({-100.0, -1.0, 0.0, 0.25, 2.0, 100.0}));
  EXPECT_FALSE(alphas.contains(1) || alphas.contains(3));
}

TEST(CatalogSchedule, GivesEveryOperatorItsTailsEarlyOnAQuickBackend) {
  CatalogSchedule schedule({}, 1, {.runtime = "torch"});
  std::set<size_t> swept;
  for (int round = 0; round < 30; ++round) {
    for (const CaseDraw& draw : schedule.next_round(0)) {
      if (draw.source == CaseDraw::Source::swept) swept.insert(draw.subject);
    }
  }
  for (size_t i = 0; i < subjects().size(); ++i)
    EXPECT_TRUE(subjects()[i].kind != Subject::Kind::op || swept.contains(i)) << subjects()[i].name;
}

TEST(CatalogSchedule, FixesTheSizesOfTailsOnABackendThatDeclinesSymbolicAxes) {
  CatalogSchedule schedule({{"aten::s*"}}, 1);
  std::vector<CaseDraw::Source> tails;
  for (int round = 0; round < 3; ++round) {
    for (const CaseDraw& draw : schedule.next_round(0)) {
      const bool swept = draw.source == CaseDraw::Source::swept;
      schedule.record(draw, swept ? Verdict::unsupported : Verdict::pass, 0);
      if (swept || draw.source == CaseDraw::Source::fixed_tails) tails.push_back(draw.source);
    }
  }
  EXPECT_EQ(tails.at(0), CaseDraw::Source::swept);
  EXPECT_EQ(tails.back(), CaseDraw::Source::fixed_tails);
}

}  // namespace
}  // namespace opcliff
