#include <gmock/gmock.h>

#include "planted_executor.h"
#include "run/packing_runner.h"

namespace opcliff {
namespace {

TEST(PackingRunner, GivesEachTaskOneResultFromSeveralJobs) {
  PlantedExecutor executor;
  executor.chosen.jobs = 4;
  executor.backend.pack = 16;
  executor.plant = [](const Job& job, Execution& execution) {
    if (has_op(job, "erf")) die(execution);
  };
  std::vector<Task> tasks;
  for (int i = 0; i < 200; ++i) tasks.push_back(executor.task(i % 50 == 7 ? "erf" : "sin"));
  std::map<size_t, Verdict> verdicts;
  PackingRunner(executor).run(tasks, {[&](size_t task, const Result& result) {
                                EXPECT_TRUE(verdicts.emplace(task, result.verdict).second);
                              }});
  ASSERT_EQ(verdicts.size(), tasks.size());
  for (const auto& [task, verdict] : verdicts)
    EXPECT_EQ(verdict, task % 50 == 7 ? Verdict::crash : Verdict::pass) << task;
  EXPECT_LT(executor.executions, 100);
}

TEST(PackingRunner, SplitsAPackInOneStepIfItsErrorNamesOutputs) {
  PlantedExecutor executor;
  executor.backend.pack = 32;
  std::vector<size_t> sizes;
  executor.plant = [&](const Job& job, Execution& execution) {
    sizes.push_back(job.c.steps.size());
    if (!has_op(job, "erf")) return;
    die(execution, Verdict::unsupported);
    if (job.c.steps.size() > 1) execution.affected_outputs = {5};
  };
  std::vector<Task> tasks(20, executor.task("sin"));
  tasks[5] = executor.task("erf");
  PackingRunner(executor).run(tasks, {[](size_t, const Result&) {}});
  EXPECT_THAT(sizes, testing::ElementsAre(20, 1, 19));
}

TEST(PackingRunner, PlacesDamageToAGiantCaseInTheWholeOutput) {
  constexpr int64_t kRows = int64_t{1} << 27U;
  PlantedExecutor executor;
  executor.backend.maps_inputs = true;
  // The stand-in holds no results, so only an estimate could find them too large.
  executor.backend.device = "cuda";
  Case giant = *executor.task("sin").c;
  giant.inputs[0].spec = {{Dtype::float32, {kRows, 16}}, Normal{}};
  PackingRunner runner(executor);
  const Task task{std::make_shared<const Case>(giant), &executor.backend};
  EXPECT_EQ(run_one(runner, task).verdict, Verdict::pass);

  executor.plant = [](const Job&, Execution& execution) {
    const Tensor& rows = execution.outputs[0][0];
    rows.set(rows.numel() - 1, std::nan(""));
  };
  const Result result = run_one(runner, task);
  EXPECT_TRUE(result.by_rows);
  EXPECT_EQ(result.mismatch.value().worst, kRows * 16 - 1);
}

}  // namespace
}  // namespace opcliff
