#include "result/result.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "result/result_line.h"
#include "result/symptoms.h"

namespace opcliff {
namespace {

TEST(Mismatch, KeepsTheTypeOfEachSideWhenItIsSaved) {
  using enum Mismatch::Kind;
  const std::vector<std::pair<Mismatch::Kind, Observed>> sides = {
      {values, shortest(0.1F, Dtype::float32)},
      {values, 3.0},
      {values, true},
      {values, int64_t{INT64_MIN}},
      {values, std::complex(-1e-5, -2.5)},
      {nonfinite, -HUGE_VAL},
      {count, int64_t{2}},
      {shape, TensorType{Dtype::bfloat16, {2, 0}}},
      {dtype, TensorType{Dtype::boolean}},
      {clobbered, std::string("true")}};
  for (const auto& [kind, observed] : sides) {
    Result result{{Verdict::wrong}};
    result.mismatch = {kind, 0, observed, observed};
    EXPECT_TRUE(result_from_json(to_json(result)).mismatch.value().got == observed)
        << text_of(observed);
  }
}

TEST(Verdicts, OnlyWhatTheCaseAloneDecidesIsCached) {
  for (const std::string& word : verdict_names()) {
    const Verdict verdict = parse_verdict(word).value();
    EXPECT_EQ(name(verdict), word);
    EXPECT_FALSE(is_death(verdict) && is_cacheable(verdict)) << word;
    EXPECT_FALSE(was_compared(verdict) && may_be_due_to_limits(verdict)) << word;
  }
  using enum Verdict;
  EXPECT_EQ(default_failing_verdicts(),
            (std::set{crash, wrong, hang, out_of_memory, error, invalid}));
}

Json line_of(Verdict verdict, const std::set<Verdict>& failing = default_failing_verdicts()) {
  return result_line({{verdict}}, failing);
}

TEST(ResultLine, AcceptsOnlyOnEvidence) {
  using enum Verdict;
  for (const std::string& word : verdict_names()) {
    const Verdict verdict = parse_verdict(word).value();
    EXPECT_EQ(line_of(verdict)["ok"], verdict == pass || verdict == fallback) << word;
    EXPECT_EQ(line_of(verdict, {wrong, fallback})["accepted"],
              verdict == pass || verdict == imprecise)
        << word;
    EXPECT_EQ(line_of(verdict, {})["accepted"], true) << word;
  }
}

TEST(ResultLine, AFailureThatIsLetThroughIsSkippedAndRanksBelowOneThatIsNot) {
  using enum Verdict;
  int above = 100;
  for (const auto& [verdict, outcome] :
       {std::pair(fallback, "failed"), std::pair(crash, "skipped"), std::pair(wrong, "skipped"),
        std::pair(inconclusive, "skipped"), std::pair(imprecise, "passed"),
        std::pair(pass, "passed")}) {
    const Json line = line_of(verdict, {fallback});
    EXPECT_EQ(line["test_outcome"], outcome) << name(verdict);
    const int severity = line["severity"];
    EXPECT_LT(severity, above) << name(verdict);
    above = severity;
  }
}

TEST(SameSymptom, TellsAbortsApartByTheirLastWordsButNotByTheirNumbers) {
  const auto abort_with = [](const char* words) {
    return Result{
        {.verdict = Verdict::crash, .stage = Stage::run, .signal = "SIGABRT", .output = words}};
  };
  EXPECT_TRUE(same_symptom(abort_with("axis 4 is out of range"),
                           abort_with("noise\naxis 12 is out of range\n")));
  EXPECT_FALSE(
      same_symptom(abort_with("axis 4 is out of range"), abort_with("double free or corruption")));
}

TEST(SameDamage, IsNotShownByTwoWrongTruthValues) {
  const auto gave = [](const Scalar& got, const Scalar& expected) {
    Result result{{Verdict::wrong}};
    result.mismatch = {.got = got, .expected = expected, .bad = 1};
    return result;
  };
  EXPECT_TRUE(same_damage(gave(3.0, 2.0), gave(6.0, 4.0)));
  EXPECT_FALSE(same_damage(gave(true, false), gave(true, false)));
}

}  // namespace
}  // namespace opcliff
