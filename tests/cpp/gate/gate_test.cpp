#include <gmock/gmock.h>

#include "gate/comparison.h"
#include "gate/merging.h"
#include "gate/timing.h"
#include "support/random.h"

namespace opcliff {
namespace {

using Kind = Change::Kind;

Snapshot run_with(Verdict verdict, const std::string& backend = "b") {
  Snapshot run;
  run.results.push_back(
      {"key", 0, run.place_of({{"backend", backend}}), {{verdict}, "case", backend}});
  return run;
}

TEST(Comparison, NamesWhatAChangeOfVerdictMeans) {
  using enum Verdict;
  const ComparisonRules rules{{wrong, crash, hang, error}};
  for (const auto& [before, after, kind] : std::vector<std::tuple<Verdict, Verdict, Kind>>{
           {pass, crash, Kind::new_fault},
           {unsupported, wrong, Kind::new_fault},
           {crash, wrong, Kind::new_fault},
           {wrong, crash, Kind::new_fault},
           {crash, error, Kind::changed},
           {wrong, pass, Kind::fixed},
           {wrong, skipped, Kind::changed},
           {wrong, unsupported, Kind::changed},
           {pass, fallback, Kind::lost_support},
           {converted, unsupported, Kind::lost_support},
           {unsupported, pass, Kind::gained_support},
           {pass, imprecise, Kind::changed},
           {pass, inconclusive, Kind::changed},
           {wrong, inconclusive, Kind::changed},
           {inconclusive, unsupported, Kind::lost_support},
           {pass, skipped, Kind::changed}}) {
    const Comparison comparison =
        compare_snapshots(run_with(before, "b@old"), run_with(after), rules);
    EXPECT_EQ(comparison.count(kind), 1) << name(before) << " to " << name(after);
  }
}

TEST(Timing, FindsOneSlowdownAmongCasesThatOnlyWander) {
  Random random(3);
  const auto timings = [&](double level) {
    const double this_run = level * (1 + 0.8 * random.unit());
    std::vector<double> samples(5);
    for (double& sample : samples) sample = this_run * (1 + 0.1 * random.unit());
    samples[0] *= 20;
    return samples;
  };
  std::vector<TimedPair> pairs = {{"slower", timings(1), timings(6)},
                                  {"tiny", timings(1e-3), timings(6e-3)}};
  while (pairs.size() < 1000) pairs.push_back({"same", timings(2), timings(2)});
  EXPECT_THAT(shifts_beyond_noise(pairs, 1.5),
              testing::ElementsAre(testing::Field(&TimeShift::id, "slower")));
}

TEST(Merging, KeepsTheWorseOfTwoAnswersToOneQuestion) {
  const Snapshot whole =
      merge_snapshots({run_with(Verdict::pass), run_with(Verdict::wrong), run_with(Verdict::pass)});
  ASSERT_EQ(whole.results.size(), 1U);
  EXPECT_EQ(whole.results[0].result.verdict, Verdict::wrong);
}

TEST(StoredFinding, RefusesANameThatLeavesItsFolder) {
  EXPECT_THAT([] { StoredFinding("..", {}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("cannot be the name")));
  EXPECT_THAT([] { StoredFinding("a", {{"../b", ""}}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("cannot be the name")));
}

}  // namespace
}  // namespace opcliff
