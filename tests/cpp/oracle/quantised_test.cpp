#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "oracle/oracle.h"
#include "stand_in_reference.h"

namespace opcliff {
namespace {

constexpr const char* kQuantise = "quantized_decomposed::quantize_per_tensor.default";

/// Stands in for a computed value that is quantised with a step of 1.
class SteppingReference : public Reference {
 public:
  explicit SteppingReference(size_t count) {
    Random random(7);
    while (exact.size() < count) exact.push_back(150 * signed_unit(random));
  }

  Reals steps(const std::function<double(double, size_t)>& moved) const {
    Reals values;
    for (const double value : exact)
      values.push_back(std::clamp(std::round(moved(value, values.size())), -128.0, 127.0));
    return values;
  }

  std::optional<std::vector<Tensor>> precise(const Case& /*variant*/, const Perturbation& how,
                                             const std::vector<std::string>& /*observe*/) override {
    Random random(how.seed);
    const Perturbation::PerStep& step = how.steps.at("s1");
    const auto dithered = [&](double value, size_t) {
      return value + (how.mirrored ? -1 : 1) * (step.dither * signed_unit(random) + step.lean);
    };
    return std::vector{shaped(steps(dithered))};
  }
  std::optional<std::vector<Tensor>> eager(const Case& /*variant*/) override { return {}; }
  std::optional<Evaluation> shapes() override { return {}; }

  /// In four channels.
  static Tensor shaped(const Reals& values) {
    return tensor_of(values, Dtype::float32).reshaped({std::ssize(values) / 4, 4});
  }

  Judgement judged(const Reals& got, const char* first = "sin") {
    auto [c, run] = chain_of({first, "q"}, shaped(steps([](double x, size_t) { return x; })));
    c.steps[1].op = run.steps["s1"].calls[0].op = kQuantise;
    return judge(c, run, {shaped(got)}, {}, *this);
  }

  Reals exact;
};

Judgement with_steps_of(size_t count, const std::function<double(double, size_t)>& moved) {
  SteppingReference reference(count);
  return reference.judged(reference.steps(moved));
}

double wobble(size_t at, double size) { return size * std::sin(12.9 * static_cast<double>(at)); }

TEST(Quantised, AValueAtAnEdgeMayLandOnEitherSide) {
  for (const size_t count : {8U, 64U, 4096U}) {
    EXPECT_EQ(
        with_steps_of(count, [](double x, size_t at) { return x + wobble(at, 0.06); }).verdict,
        Verdict::pass);
  }
}

TEST(Quantised, AValueThatBothSidesAreGivenMayNot) {
  SteppingReference reference(4096);
  const Reals got = reference.steps([](double x, size_t at) { return x + wobble(at, 0.06); });
  EXPECT_EQ(reference.judged(got, "clone").verdict, Verdict::wrong);
}

TEST(Quantised, RoundingAfreshIsImprecise) {
  EXPECT_EQ(with_steps_of(4096, [](double x, size_t at) { return x + wobble(at, 0.45); }).verdict,
            Verdict::imprecise);
}

TEST(Quantised, AShiftOfOneStepOrLessIsWrong) {
  EXPECT_EQ(with_steps_of(16, [](double x, size_t) { return x + 1; }).verdict, Verdict::wrong);
  const Judgement cut = with_steps_of(4096, [](double x, size_t) { return std::floor(x); });
  EXPECT_EQ(cut.verdict, Verdict::wrong);
  EXPECT_THAT(cut.message, testing::HasSubstr("too low"));
  EXPECT_EQ(cut.mismatch->aggregate->kind, Aggregate::Kind::shift);
}

TEST(Quantised, AShiftOfAFewValuesIsNoPass) {
  EXPECT_TRUE(is_fault(with_steps_of(8, [](double x, size_t) { return x + 1; }).verdict));
}

TEST(Quantised, OneChannelsScaleIsWrong) {
  const Judgement judgement =
      with_steps_of(4096, [](double x, size_t at) { return at % 4 == 2 ? x * 1.01 : x; });
  EXPECT_EQ(judgement.verdict, Verdict::wrong);
  EXPECT_THAT(judgement.message, testing::HasSubstr("at index 2 of axis 1"));
}

TEST(Quantised, OneValueThatIsManyStepsOffIsWrong) {
  SteppingReference reference(4096);
  Reals got = reference.steps([](double x, size_t) { return x; });
  for (const double damage : {got[5] + 3, std::nan("")}) {
    got[5] = damage;
    const Judgement judgement = reference.judged(got);
    EXPECT_EQ(judgement.verdict, Verdict::wrong);
    EXPECT_EQ(judgement.mismatch->worst, 5);
  }
}

TEST(Quantised, LargerStepsElsewhereHideNoSmallValue) {
  SteppingReference reference(64);
  reference.exact[3] = 1;
  Reals got = reference.steps([](double x, size_t) { return x; });
  got[3] = 2;
  EXPECT_EQ(reference.judged(got).verdict, Verdict::wrong);
}

TEST(Quantised, ResultsOfAboutOneStepGiveNoPower) {
  SteppingReference reference(64);
  for (double& value : reference.exact) value = 0.5 + value / 15'000;
  const Reals got = reference.steps([](double x, size_t at) { return x + wobble(at, 0.02); });
  EXPECT_EQ(reference.judged(got).verdict, Verdict::inconclusive);
}

}  // namespace
}  // namespace opcliff
