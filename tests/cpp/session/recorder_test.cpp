#include "session/recorder.h"

#include <gmock/gmock.h>

#include "session/plan_recorder.h"
#include "session/run_files.h"

namespace opcliff {
namespace {

using enum Verdict;

class Recorded : public testing::Test {
 protected:
  /// Records one result for each verdict, with ids from "0" on, and gives the exit status.
  int status_of(const std::vector<Verdict>& verdicts, Recorder::FailsOn fails_on = {}) const {
    Recorder recorder(options, {"run"}, fails_on);
    recorder.begin({0, "run"}, {"b"});
    for (size_t i = 0; i < verdicts.size(); ++i) {
      const std::string id = std::to_string(i);
      recorder.add({id, 0, recorder.environment_id({}), {{verdicts[i]}, id, "b"}});
    }
    return recorder.finish(true);
  }

  /// Plans a suite of three cases, gives the verdicts to the first that are pending, and gives the
  /// entries that were pending.
  std::vector<size_t> pending_in_run(const std::vector<Verdict>& verdicts,
                                     const std::vector<std::string>& arguments = {}) const {
    std::vector<Case> cases;
    for (const char* op : {"aten::sin", "aten::cos", "aten::exp"})
      cases.push_back({op, {{"x", {{Dtype::float32, {2}}}}}, {{"y", op, {Ref{"x"}}}}, {{"y"}}});
    save_suite(folder.path() / "suite.yaml", cases);
    Plan plan({folder.path() / "suite.yaml"}, 0, {0, 1});
    plan.set_backends({{.name = "b", .cacheable = true}}, std::nullopt);
    Recorder recorder(options, arguments, {});
    PlanRecorder answers(recorder, plan, {0, "run"}, {}, {[](const Backend&) { return Facts(); }},
                         cache);
    answers.open([](size_t, const Result&) {});
    for (size_t i = 0; i < verdicts.size(); ++i) {
      const size_t entry = answers.pending().at(i);
      answers.add(entry, result_for(plan.task(entry), {verdicts[i]}), {});
    }
    return answers.pending();
  }

  TempFolder folder;
  OutputOptions options{folder.path() / "store", folder.path() / "results"};
  fs::path cache;
};

TEST_F(Recorded, FailsOnANewFailureOrOnNoEvidence) {
  EXPECT_EQ(status_of({pass, unsupported}), 0);
  EXPECT_EQ(status_of({pass, wrong}), 1);
  EXPECT_EQ(status_of({pass, wrong}, {.results = false}), 0);
  EXPECT_EQ(status_of({unsupported}), 1);
  EXPECT_EQ(status_of({unsupported}, {.no_evidence = false}), 0);
  options.known = folder.path() / "known.json";
  write_file(options.known,
             R"({"format": 1, "cases": [{"backend": "b", "case": "1", "verdict": "wrong"}]})");
  EXPECT_EQ(status_of({pass, wrong}), 0);
  EXPECT_EQ(status_of({pass, crash}), 1);
  options.fail_on = {"none"};
  EXPECT_EQ(status_of({crash}), 0);
}

TEST_F(Recorded, AFindingFailsARunUntilItIsRemoved) {
  Finding finding{{{{.steps = {{"y", "aten::sin"}}}}, {{crash}}}};
  Recorder recorder(options, {}, {.results = false, .no_evidence = false});
  recorder.begin({0, "hunt"}, {"b"});
  recorder.add_finding({"f", {{"finding.json", dump(to_json(finding))}}}, {});
  EXPECT_EQ(recorder.exit_status(), 1);
  EXPECT_EQ(read_snapshot(options.store).findings.size(), 1U);
  recorder.remove_finding("f");
  EXPECT_EQ(recorder.exit_status(), 0);
  EXPECT_THAT(read_snapshot(options.store).findings, testing::IsEmpty());
  recorder.add_unexplained(wrong);
  EXPECT_EQ(recorder.exit_status(), 1);
  EXPECT_EQ(recorder.finish(false), kInterruptedStatus);
  EXPECT_TRUE(read_snapshot(options.store).cut_short);
}

TEST_F(Recorded, TheStoreAndTheResultsFileHoldTheSame) {
  status_of({crash, crash, crash});
  status_of({pass, hang});
  for (const std::string& file : {options.store, options.results}) {
    const Snapshot run = read_snapshot(file);
    ASSERT_EQ(run.results.size(), 2U);
    EXPECT_EQ(run.results[1].result.verdict, hang);
  }
}

TEST_F(Recorded, AStoreThatCannotBeUsedLeavesTheOldResults) {
  write_file(options.store, std::string(300, 'x'));
  write_file(options.results, "old\n");
  EXPECT_THROW(status_of({pass}), Error);
  EXPECT_EQ(read_file(options.results), "old\n");
}

TEST_F(Recorded, ResumingRunsWhatIsMissingAndWhatOtherLimitsCouldChange) {
  pending_in_run({crash, hang});
  options.resume = true;
  EXPECT_EQ(pending_in_run({}), std::vector<size_t>{2});
  EXPECT_EQ(pending_in_run({}, {"--timeout-s", "500"}), (std::vector<size_t>{1, 2}));
}

TEST_F(Recorded, TheCacheAnswersForAllButDeaths) {
  cache = folder.path() / "cache";
  pending_in_run({wrong, crash, pass});
  EXPECT_EQ(pending_in_run({}), std::vector<size_t>{1});
}

}  // namespace
}  // namespace opcliff
