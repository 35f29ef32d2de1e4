#include "finding/project.h"

#include <gmock/gmock.h>

#include "result/symptoms.h"

namespace opcliff {
namespace {

std::string suspects(const std::string& culprit, bool after_export, const std::string& runtime,
                     Outcome outcome = {Verdict::wrong, Stage::compare}) {
  Finding finding;
  finding.result = {std::move(outcome)};
  finding.culprit = culprit;
  finding.backend.projects = {
      {"export", {"torch"}}, {"decomposition", {"torch"}}, {"conversion", {"converter"}}};
  if (!runtime.empty())
    finding.backend.projects["optimization"] = finding.backend.projects["execution"] = {runtime};
  std::string names;
  for (const Project& each : suspected_projects(finding, after_export)) names += each.name + ";";
  return names;
}

TEST(Projects, EveryStageThatHasNotBeenClearedIsSuspected) {
  EXPECT_EQ(suspects("execution", true, "runtime"), "runtime;");
  EXPECT_EQ(suspects("decomposition", false, "runtime"), "torch;");
  EXPECT_EQ(suspects("", true, "runtime"), "converter;runtime;");
  EXPECT_EQ(suspects("", true, "converter"), "converter;");
  EXPECT_EQ(suspects("", false, "converter"), "torch;converter;");
}

TEST(Projects, NoneIsNamedIfASuspectedStageHasNoKnownOwner) {
  EXPECT_EQ(suspects("", true, ""), "");
  EXPECT_EQ(suspects("conversion", true, ""), "converter;");
}

TEST(Projects, AFileThatDoesNotLoadMayBeMalformed) {
  EXPECT_EQ(suspects("execution", true, "runtime", {Verdict::error, Stage::load}),
            "converter;runtime;");
}

TEST(Projects, TwoExecutorsAgreeOnlyIfTheyAreWrongByTheSameAmount) {
  const auto off_by = [](double error) {
    Result result{{Verdict::wrong, Stage::compare}};
    result.mismatch = {.got = Scalar(error), .expected = Scalar(0.0), .bad = 1, .error = error};
    return result;
  };
  EXPECT_TRUE(same_answer(off_by(1), off_by(1.0001)));
  EXPECT_FALSE(same_answer(off_by(1), off_by(2)));
}

}  // namespace
}  // namespace opcliff
