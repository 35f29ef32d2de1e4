// A gate is green only on evidence.

#include "gate/evidence.h"

#include <gmock/gmock.h>

#include "gate/comparison.h"
#include "gate/known_failures.h"

namespace opcliff {
namespace {

const std::set<Verdict> kFaults = {Verdict::wrong, Verdict::crash};

Snapshot run_of(const std::map<std::string, Verdict>& verdicts, const std::string& backend = "b") {
  Snapshot run;
  for (const auto& [id, verdict] : verdicts)
    run.results.push_back({id, 0, 0, {{verdict}, id, backend}});
  return run;
}

bool regresses(const Snapshot& before, const Snapshot& after, bool allow_gaps = false) {
  return compare_snapshots(before, after, {kFaults, 1.5, allow_gaps}).has_regression();
}

KnownFailures known_from(const std::string& text) {
  const TempFolder folder;
  write_file(folder.path() / "known.json", text);
  return KnownFailures(folder.path() / "known.json");
}

TEST(BackendEvidence, AKnownFailureDoesNotStandInForTheOtherCases) {
  using enum Verdict;
  BackendEvidence evidence;
  EXPECT_TRUE(evidence.is_lacking());
  evidence.add(crash, true);
  EXPECT_FALSE(evidence.is_lacking());
  for (const Verdict verdict : {unsupported, inconclusive, skipped, converted}) {
    evidence.add(verdict, false);
    EXPECT_TRUE(evidence.is_lacking()) << name(verdict);
  }
  evidence.add(pass, false);
  EXPECT_FALSE(evidence.is_lacking());
}

TEST(BackendEvidence, ComparisonFailsOnWhatVanishedOrWasNotCompared) {
  using enum Verdict;
  const Snapshot whole = run_of({{"a", pass}, {"b", pass}});
  Snapshot unfinished = whole;
  unfinished.cut_short = true;
  for (const Snapshot& after :
       {run_of({{"a", pass}}), run_of({{"a", skipped}, {"b", inconclusive}}), unfinished}) {
    EXPECT_TRUE(regresses(whole, after));
    EXPECT_FALSE(regresses(whole, after, true));
  }
  Snapshot two_backends = whole;
  two_backends.results.push_back(run_of({{"a", pass}}, "other").results[0]);
  EXPECT_TRUE(regresses(two_backends, whole));
  EXPECT_FALSE(regresses(whole, two_backends));
}

TEST(BackendEvidence, WhatNoRunIsBoundToRepeatDoesNotVanish) {
  using enum Verdict;
  const Snapshot after = run_of({{"a", pass}});
  EXPECT_FALSE(regresses(run_of({{"a", pass}, {"pack:a+b", wrong}}), after));
  Snapshot explained = run_of({{"a", pass}, {"b", wrong}});
  explained.results[1].added_later = true;
  EXPECT_FALSE(regresses(explained, after));
  Snapshot hunt = run_of({{"a", pass}, {"b", pass}});
  hunt.runs = {{1, "hunt"}};
  EXPECT_FALSE(regresses(hunt, after));
}

TEST(BackendEvidence, OneGoodRunDoesNotFixAFailureThatComesAndGoes) {
  Snapshot flaky = run_of({{"a", Verdict::crash}});
  flaky.results[0].result.rate = {1, 8};
  const Snapshot good = run_of({{"a", Verdict::pass}});
  EXPECT_TRUE(regresses(good, flaky));
  EXPECT_EQ(compare_snapshots(flaky, good, {kFaults}).count(Change::Kind::fixed), 0);
  KnownFailures known;
  known.update(flaky, kFaults);
  EXPECT_TRUE(known_from(known.text()).update(good, kFaults).removed.empty());
}

TEST(BackendEvidence, AnInconclusiveRunFixesNothing) {
  KnownFailures known;
  known.update(run_of({{"a", Verdict::wrong}}), kFaults);
  EXPECT_TRUE(known.update(run_of({{"a", Verdict::inconclusive}}), kFaults).removed.empty());
  EXPECT_EQ(known.update(run_of({{"a", Verdict::pass}}), kFaults).removed.size(), 1U);
}

TEST(KnownFile, IsReadAsPeopleSaveIt) {
  const std::string text =
      R"({"format": "1", "cases": [{"backend": "b", "case": 7, "verdict": "wrong"},],})";
  std::string utf16 = "\xff\xfe";
  for (const char c : text) utf16 += {c, '\0'};
  for (const std::string& form : {text, utf16, "\xef\xbb\xbf" + text + "\r\n"})
    EXPECT_TRUE(known_from(form).expects({{Verdict::wrong}, "7", "b"}));
  EXPECT_THAT(
      [] { known_from("{\"format\": 1,\n\"cases\": [{\"case\": \"a\"}]}"); },
      testing::ThrowsMessage<Error>(testing::HasSubstr(":2:11: an entry needs \"backend\"")));
}

TEST(KnownFile, LosesNoNoteWhenItIsRewritten) {
  const std::string entry = R"({"backend": "b", "case": "a", "verdict": "wrong", )";
  EXPECT_THAT(known_from(R"({"format": 1, "cases": [)" + entry + R"("ticket": "T-1"},)" + entry +
                         R"("owner": "kim"}]})")
                  .text(),
              testing::AllOf(testing::HasSubstr("T-1"), testing::HasSubstr("kim")));
  const KnownFailures commented = known_from("// ours\n{\"format\": 1, \"cases\": []}");
  EXPECT_THAT([&] { commented.text(); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("would lose this comment")));
}

}  // namespace
}  // namespace opcliff
