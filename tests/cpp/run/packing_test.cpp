#include "run/packing.h"

#include <gmock/gmock.h>

#include <deque>

#include "planted_executor.h"

namespace opcliff {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;

class Packing : public testing::Test {
 protected:
  void settle() {
    std::deque<Prepared> prepared;
    PackSettler::Cases cases;
    for (const char* op : {"sin", "tan", "exp", "log", "erf", "cos", "tanh", "sqrt"}) {
      cases.push_back(&prepared.emplace_back(prepare(executor, executor.task(op), cases.size())));
    }
    const Listener listener = {[&](size_t, const Result& result) {
                                 EXPECT_TRUE(results.emplace(result.case_id, result).second);
                               },
                               [&](const Case& pack, const Backend&, Result result) {
                                 packs[pack.id] = std::move(result);
                               }};
    PackingRecord record;
    PackSettler(executor, record, listener).settle(cases);
    EXPECT_EQ(results.size(), cases.size());
  }

  std::vector<std::string> cases_where(const std::function<bool(const Result&)>& test) const {
    std::vector<std::string> ids;
    for (const auto& [id, result] : results) {
      if (test(result)) ids.push_back(id);
    }
    return ids;
  }
  std::vector<std::string> failing() const {
    return cases_where([](const Result& result) { return result.verdict != Verdict::pass; });
  }
  static bool has_the_pair(const Job& job) { return has_op(job, "sin") && has_op(job, "cos"); }

  PlantedExecutor executor;
  std::map<std::string, Result> results, packs;
};

TEST_F(Packing, RightCasesShareOneRun) {
  settle();
  EXPECT_THAT(failing(), IsEmpty());
  EXPECT_EQ(executor.executions, 1);
}

TEST_F(Packing, EachFailureLandsOnItsOwnCase) {
  executor.plant = [](const Job& job, Execution& execution) {
    scale(job, execution, "tan", 2);
    if (has_op(job, "erf")) die(execution);
  };
  settle();
  EXPECT_THAT(failing(), ElementsAre("erf", "tan"));
  EXPECT_THAT(packs, IsEmpty());
}

TEST_F(Packing, CasesThatOnlyFailTogetherAreReportedAndMarked) {
  for (const Verdict verdict : {Verdict::crash, Verdict::error, Verdict::wrong}) {
    executor.plant = [&](const Job& job, Execution& execution) {
      if (!has_the_pair(job)) return;
      verdict == Verdict::wrong ? scale(job, execution, "cos", 2) : die(execution, verdict);
    };
    results = packs = {};
    settle();
    EXPECT_THAT(failing(), IsEmpty());
    ASSERT_THAT(packs, ElementsAre(Key("pack:sin+cos"))) << name(verdict);
    EXPECT_EQ(packs.begin()->second.verdict, verdict);
    EXPECT_THAT(cases_where(&Result::in_failing_pack), ElementsAre("cos", "sin"));
  }
}

TEST_F(Packing, AWrongResultInAPackIsReducedThoughItsCaseRaisesAlone) {
  executor.plant = [](const Job& job, Execution& execution) {
    if (has_the_pair(job)) {
      scale(job, execution, "cos", 2);
    } else if (has_op(job, "cos")) {
      die(execution, Verdict::error);
    }
  };
  settle();
  EXPECT_THAT(failing(), ElementsAre("cos"));
  ASSERT_THAT(packs, ElementsAre(Key("pack:sin+cos")));
  EXPECT_FALSE(packs.begin()->second.rate);
}

TEST_F(Packing, AnotherCasesFaultDoesNotHideTheirs) {
  executor.plant = [](const Job& job, Execution& execution) {
    scale(job, execution, "tan", 2);
    if (has_the_pair(job)) die(execution);
  };
  settle();
  EXPECT_THAT(failing(), ElementsAre("tan"));
  EXPECT_THAT(packs, ElementsAre(Key("pack:sin+cos")));
}

TEST_F(Packing, AFailureOfThePackThatDoesNotRepeatIsKept) {
  executor.plant = [&](const Job&, Execution& execution) {
    if (executor.executions == 1) die(execution);
  };
  settle();
  ASSERT_EQ(packs.size(), 1);
  const Result& pack = packs.begin()->second;
  EXPECT_EQ(pack.signal, "SIGABRT");
  EXPECT_EQ(pack.rate.value_or(Rate()).failures, 1);
}

TEST_F(Packing, AHangThatNeedsThePackIsKept) {
  executor.plant = [](const Job& job, Execution& execution) {
    if (has_the_pair(job)) die(execution, Verdict::hang);
  };
  settle();
  ASSERT_EQ(packs.size(), 1);
  EXPECT_EQ(packs.begin()->second.verdict, Verdict::hang);
}

TEST_F(Packing, WhatComesOfThePacksSizeIsNoFault) {
  for (const Verdict verdict : {Verdict::error, Verdict::hang, Verdict::out_of_memory}) {
    executor.plant = [&](const Job& job, Execution& execution) {
      if (job.c.steps.size() > 5) die(execution, verdict, Stage::convert);
    };
    results = {};
    settle();
    EXPECT_THAT(failing(), IsEmpty());
    EXPECT_THAT(packs, IsEmpty()) << name(verdict);
  }
}

TEST_F(Packing, AnOperatorThatIsDeclinedOrDeadlyIsKeptOutOfPacks) {
  const auto prepared = [&](const std::vector<std::string>& ops) {
    const Case c = chain_of(ops, tensor_of(Reals(64), Dtype::float32)).first;
    return prepare(executor, {std::make_shared<const Case>(c), &executor.backend}, 0);
  };
  PackingRecord record;
  record.note_alone(prepared({"erf", "sin"}),
                    {Verdict::unsupported, Stage::convert, "no kernel for aten.erf"});
  EXPECT_TRUE(record.is_suspect(prepared({"cos", "erf"})));
  EXPECT_FALSE(record.is_suspect(prepared({"cos", "sin"})));
  record.note_alone(prepared({"erf"}), {Verdict::pass});
  EXPECT_FALSE(record.is_suspect(prepared({"cos", "erf"})));

  record.note_alone(prepared({"erf", "tanh"}), {Verdict::crash, Stage::run, "SIGSEGV"});
  EXPECT_TRUE(record.is_suspect(prepared({"cos", "tanh"})));
  EXPECT_FALSE(record.is_suspect(prepared({"cos", "erf"})));
}

}  // namespace
}  // namespace opcliff
