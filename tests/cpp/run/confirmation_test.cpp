#include "run/confirmation.h"

#include <gmock/gmock.h>

#include "planted_executor.h"
#include "result/symptoms.h"
#include "run/second_opinion.h"

namespace opcliff {
namespace {

using testing::HasSubstr;

class Confirmation : public testing::Test {
 protected:
  Result run(const std::string& op = "sin") {
    return run_alone(executor, prepare(executor, executor.task(op), 0), false);
  }
  /// The case's own values are so ill-conditioned that rounding explains anything.
  void take_power_from(const std::function<bool(const Case&)>& is_affected) {
    executor.describe = [is_affected](const Case& c, Evaluation&, StandInReference& reference) {
      if (is_affected(c)) reference.gain = 4 / epsilon(Dtype::float32);
    };
  }
  static bool has_own_values(const Case& c) { return c.inputs[0].stream.empty(); }

  PlantedExecutor executor;
};

TEST_F(Confirmation, AResultStartsAsNoPass) { EXPECT_EQ(Result().verdict, Verdict::inconclusive); }

TEST_F(Confirmation, APassTakesOneRun) {
  EXPECT_EQ(run().verdict, Verdict::pass);
  EXPECT_EQ(executor.executions, 1);
}

TEST_F(Confirmation, ADeathOnAnInvalidCaseCountsOnlyIfTheUserGaveIt) {
  executor.plant = [](const Job&, Execution& execution) { die(execution); };
  Prepared prepared = prepare(executor, executor.task("sin"), 0);
  prepared.rejection = Rejection{.outcome = {Verdict::invalid}, .raised = true};
  EXPECT_EQ(run_alone(executor, prepared, false).verdict, Verdict::crash);
  prepared.task.only_valid = true;
  EXPECT_EQ(run_alone(executor, prepared, false).verdict, Verdict::invalid);
}

TEST_F(Confirmation, AFailureThatRepeatsHasNoRate) {
  executor.plant = [](const Job&, Execution& execution) { die(execution); };
  const Result result = run();
  EXPECT_EQ(result.verdict, Verdict::crash);
  EXPECT_FALSE(result.rate);
  EXPECT_EQ(executor.executions, 2);
}

TEST_F(Confirmation, AFailureThatDoesNotRepeatKeepsItsEvidence) {
  executor.plant = [](const Job& job, Execution& execution) {
    if (!job.fresh) die(execution);
  };
  const Result result = run();
  EXPECT_EQ(result.verdict, Verdict::crash);
  EXPECT_EQ(result.signal, "SIGABRT");
  EXPECT_EQ(result.rate.value_or(Rate()).failures, 1);
  EXPECT_EQ(result.rate.value_or(Rate()).runs, kMostRuns);
}

TEST_F(Confirmation, AVariantOfADeathHasAWorkerToItself) {
  executor.plant = [](const Job& job, Execution&) { EXPECT_TRUE(job.fresh && job.is_last); };
  Prepared prepared = prepare(executor, executor.task("sin"), 0);
  prepared.task.may_corrupt = true;
  EXPECT_EQ(run_alone(executor, prepared, false).verdict, Verdict::pass);
  EXPECT_EQ(executor.executions, 1);
}

TEST_F(Confirmation, AnErrorInAUsedWorkerIsStillTheSameError) {
  const Outcome raised{Verdict::error, Stage::run, "RuntimeError: planted"};
  executor.plant = [&](const Job& job, Execution& execution) {
    if (!job.fresh) execution.failure = raised;
  };
  const Result once = run();
  EXPECT_THAT(once.message, HasSubstr("only after other cases"));
  executor.plant = [&](const Job&, Execution& execution) { execution.failure = raised; };
  EXPECT_TRUE(same_symptom(once, run()));
}

TEST_F(Confirmation, ARunThatIsSkippedDoesNotMakeAFailureUnstable) {
  executor.plant = [](const Job& job, Execution& execution) {
    die(execution, job.fresh ? Verdict::skipped : Verdict::crash);
  };
  const Result result = run();
  EXPECT_EQ(result.verdict, Verdict::crash);
  EXPECT_FALSE(result.rate);
}

TEST_F(Confirmation, EveryFailingRunCountsInTheRate) {
  executor.plant = [&](const Job& job, Execution& execution) {
    if (executor.executions % 2 == 1) scale(job, execution, "sin", 2);
  };
  const Result result = run();
  EXPECT_EQ(result.verdict, Verdict::wrong);
  EXPECT_TRUE(result.mismatch);
  EXPECT_EQ(result.rate.value_or(Rate()).failures, 2);
}

TEST_F(Confirmation, MemoryThatOtherCasesLeftIsNotThisOnes) {
  executor.plant = [](const Job& job, Execution& execution) {
    if (!job.fresh) die(execution, Verdict::out_of_memory);
  };
  EXPECT_EQ(run().verdict, Verdict::pass);
}

TEST_F(Confirmation, OtherValuesExposeWhatIllConditioningHides) {
  take_power_from(has_own_values);
  executor.plant = [](const Job& job, Execution& execution) { scale(job, execution, "sin", 0); };
  const Result result = run();
  EXPECT_EQ(result.verdict, Verdict::wrong);
  EXPECT_THAT(result.other_values, testing::ElementsAre(OtherValues::normal));
}

TEST_F(Confirmation, OtherValuesEarnThePassOnlyIfItsOwnResultsLookRight) {
  take_power_from(has_own_values);
  executor.plant = [](const Job& job, Execution& execution) {
    if (has_own_values(job.c)) scale(job, execution, "sin", 0.5);
  };
  EXPECT_EQ(run().verdict, Verdict::inconclusive);

  Case faint = *executor.task("sin").c;
  faint.inputs[0].spec.fill = Normal{0, 1e-6};
  const Task task{std::make_shared<const Case>(faint), &executor.backend};
  const Result result = run_alone(executor, prepare(executor, task, 0), false);
  EXPECT_EQ(result.verdict, Verdict::pass);
  EXPECT_THAT(result.message, HasSubstr("normal distribution"));
}

TEST_F(Confirmation, WithNoPowerOnAnyValuesItIsInconclusive) {
  take_power_from([](const Case&) { return true; });
  executor.plant = [](const Job& job, Execution& execution) { scale(job, execution, "sin", 0); };
  const Result result = run();
  EXPECT_EQ(result.verdict, Verdict::inconclusive);
  EXPECT_THAT(result.message, HasSubstr("a wider dtype"));
}

TEST_F(Confirmation, AFailureOnOtherValuesIsKept) {
  take_power_from(has_own_values);
  for (const Verdict verdict :
       {Verdict::crash, Verdict::hang, Verdict::out_of_memory, Verdict::error}) {
    executor.plant = [verdict](const Job& job, Execution& execution) {
      scale(job, execution, "sin", 0);
      if (!has_own_values(job.c)) die(execution, verdict);
    };
    EXPECT_EQ(run().verdict, verdict);
  }
}

TEST_F(Confirmation, ADeathOfTheFloat32ProgramLeavesDoubtWhateverOtherValuesShow) {
  Case narrow = *executor.task("sin").c;
  narrow.inputs[0].spec.type.dtype = Dtype::float16;
  narrow.inputs[0].spec.fill = Normal{};
  const Prepared prepared =
      prepare(executor, {std::make_shared<const Case>(narrow), &executor.backend}, 0);
  const auto after = [&](Verdict verdict) {
    executor.plant = [verdict](const Job& job, Execution& execution) {
      if (job.c.inputs[0].spec.type.dtype == Dtype::float32) die(execution, verdict);
    };
    const Attempt first{.powerless = true,
                        .worth_trying = {OtherValues::normal, OtherValues::float32}};
    return reconsider(executor, prepared, first);
  };
  EXPECT_EQ(after(Verdict::crash).verdict, Verdict::inconclusive);
  EXPECT_THAT(after(Verdict::hang).message, HasSubstr("check the float32 program"));
  EXPECT_EQ(after(Verdict::error).verdict, Verdict::pass);
}

TEST_F(Confirmation, OtherValuesNeverExcuseAFault) {
  executor.plant = [](const Job& job, Execution& execution) {
    if (has_own_values(job.c)) scale(job, execution, "cumsum", 1 + 2e-5);
  };
  EXPECT_EQ(run("cumsum").verdict, Verdict::imprecise);
}

TEST_F(Confirmation, RefusingADtypeAsEagerModeDoesIsNoError) {
  std::string message;
  executor.describe = [](const Case&, Evaluation& eager, StandInReference&) {
    eager.widened = true;
    eager.refusal = "low precision is not supported";
  };
  executor.plant = [&](const Job&, Execution& execution) {
    execution.failure = {Verdict::error, Stage::run, message};
  };
  message = "RuntimeError: low precision is not supported";
  EXPECT_EQ(run().verdict, Verdict::unsupported);
  message = "expected Float, and got Half";
  EXPECT_EQ(run().verdict, Verdict::unsupported);
  message = "index out of range";
  EXPECT_EQ(run().verdict, Verdict::error);
}

}  // namespace
}  // namespace opcliff
