// Whole hunts on planted faults, with no Python: which findings come out.

#include <gmock/gmock.h>

#include "fake_runner.h"
#include "hunt/hunt.h"
#include "planted_executor.h"
#include "run/packing_runner.h"
#include "support/interrupt.h"

namespace opcliff {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

/// The first operand of a call of this operator, or null.
const TensorType* operand_of(const std::string& op, const Case& c, const Evaluation& shapes) {
  for (const Step& step : c.steps) {
    if (base_name(step.op) == op) return shapes.steps.at(step.name).calls[0].operands.data();
  }
  return nullptr;
}

Result off_by(double error) {
  Result result{{error != 0 ? Verdict::wrong : Verdict::pass}};
  if (error != 0) result.mismatch = {.got = 1 + error, .expected = 1.0, .bad = 1};
  return result;
}

struct Hunted {
  std::vector<Finding> findings;
  std::vector<std::string> case_ids;

  /// Each finding's operators and conditions on sizes.
  std::vector<std::string> titles() const {
    std::vector<std::string> all;
    for (const Finding& finding : findings) {
      std::string& title = all.emplace_back();
      for (const Step& step : finding.reduced.steps)
        title += (title.empty() ? "" : "+") + std::string(base_name(step.op));
      for (const Condition& each : finding.conditions)
        title += is_on_size(each) ? ", " + summarise(each) : "";
    }
    return all;
  }
};

Hunted hunted(Runner& runner, std::vector<std::string> ops, const std::vector<Fault>& accepted = {},
              int64_t cases = 150, std::vector<ShippedFault> shipped = {},
              bool is_stopped = false) {
  std::mutex mutex;
  std::map<size_t, Finding> findings;
  Hunted found;
  HuntHooks hooks;
  hooks.on_result = [&](const Case& c, const Result&) {
    const std::scoped_lock lock(mutex);
    found.case_ids.push_back(c.id);
  };
  hooks.on_finding = [&](size_t number, const Finding& finding) { findings[number] = finding; };
  hooks.on_merged = [&](size_t number) { findings.erase(number); };
  hooks.say = [](const std::string&) {};
  hooks.peers = [] { return Peers{.exported = Backend{.name = "export"}}; };
  const Backend backend{.name = "fake", .base_name = "fake", .pack = 32};
  OneJob one_job(runner);
  Hunt hunt(one_job, backend, {std::move(ops)}, 1, nullptr, hooks, std::move(shipped));
  for (const Fault& fault : accepted) hunt.accept(fault);
  if (is_stopped) {
    EXPECT_THROW(hunt.run(after(600), cases), Interrupted);
  } else {
    hunt.run(after(600), cases);
  }
  EXPECT_THAT(hunt.deduplicator().unexplained(), IsEmpty());
  for (const auto& [number, finding] : findings) found.findings.push_back(finding);
  return found;
}

TEST(Hunt, PartsSiblingsThatDoDifferentDamage) {
  for (const double error_of_cos : {0.5, -3.0}) {
    FakeRunner runner([&](const Case& c, const Evaluation& shapes) {
      if (operand_of("sin", c, shapes) != nullptr) return off_by(0.5);
      return off_by(operand_of("cos", c, shapes) != nullptr ? error_of_cos : 0);
    });
    EXPECT_EQ(hunted(runner, {"aten::sin.default", "aten::cos.default"}).findings.size(),
              error_of_cos == 0.5 ? 1U : 2U);
  }
}

TEST(Hunt, AnErrorThatTheExportedGraphRaisesTooIsNoFinding) {
  for (const Stage stage : {Stage::run, Stage::load}) {
    // The stand-in gives every backend the same result.
    FakeRunner runner([&](const Case&, const Evaluation&) {
      return Outcome{Verdict::error, stage, "RuntimeError: assertion failed"};
    });
    EXPECT_EQ(hunted(runner, {"aten::exp.default"}, {}, 10).findings.empty(), stage == Stage::run);
  }
}

TEST(Hunt, AnAcceptedFaultHidesNoOtherOfItsOperator) {
  bool second_fault = false;
  FakeRunner runner([&](const Case& c, const Evaluation& shapes) {
    const TensorType* x = operand_of("exp", c, shapes);
    const int64_t count = x != nullptr ? numel(x->shape) : 0;
    return off_by((count > 0 && count <= 6) || (second_fault && count >= 200) ? 1 : 0);
  });
  const Hunted first = hunted(runner, {"aten::exp.default"});
  ASSERT_EQ(first.findings.size(), 1U);
  const Fault accepted = first.findings[0];
  EXPECT_THAT(hunted(runner, {"aten::exp.default"}, {accepted}).titles(), IsEmpty());

  // Every case of the second fault could be shrunk into one of the first.
  second_fault = true;
  const Hunted later = hunted(runner, {"aten::exp.default"}, {accepted});
  ASSERT_THAT(later.titles(), ElementsAre("exp, at least 200 elements"));
  EXPECT_NE(sameness(accepted, later.findings[0]), Sameness::same);
  EXPECT_EQ(sameness(accepted, accepted), Sameness::same);
  EXPECT_EQ(hunted(runner, {"aten::exp.default"}).findings.size(), 2U);

  // A finding that was accepted before its conditions were known gets them first.
  const Fault unstudied{{accepted.reduced}, accepted.result, Depth::reduced};
  EXPECT_THAT(hunted(runner, {"aten::exp.default"}, {unstudied}).titles(), testing::SizeIs(1));
}

TEST(Hunt, LooksPastAnAcceptedFaultInALongerGraph) {
  FakeRunner runner([](const Case&, const Evaluation&) { return off_by(0); });
  const Input x{"x", {{Dtype::float32, {4}}, Normal{}}};
  const Case chain{"chain",
                   {x},
                   {{"a", "aten::abs", {Ref{"x"}}},
                    {"b", "aten::sin", {Ref{"a"}}},
                    {"c", "aten::exp", {Ref{"b"}}}},
                   {{"c"}}};
  const Fault fault{
      {{"known", {x}, {{"y", "aten::sin", {Ref{"x"}}}}, {{"y"}}}}, off_by(1), Depth::complete};
  const Backend backend;
  Prober prober(runner, backend);
  const auto rest_for = [&](const Case& c) {
    return rest_of(prober, fault,
                   traced(runner, backend, {std::make_shared<const Case>(c), off_by(1)}));
  };
  EXPECT_THAT(rest_for(chain).value().outputs, UnorderedElementsAre(Ref{"a"}, Ref{"c"}));
  EXPECT_EQ(rest_for(chain).value().steps.size(), 2U);
  EXPECT_FALSE(rest_for(fault.reduced));
}

/// `exp` of at most 6 elements, as a fault that ships for these targets.
ShippedFault small_exp(std::string target = "fake") {
  const Case c{"small_exp",
               {{"x", {{Dtype::float32, {4}}, Normal{}}}},
               {{"y", "aten::exp", {Ref{"x"}}}},
               {{"y"}}};
  const Condition small{.quantity = Condition::Quantity::numel, .of = "x", .max = 6};
  return {{c.id, "Small tensors", {std::move(target)}, {{c, {small}}}, "wrong"},
          std::make_shared<const Case>(c)};
}

TEST(ShippedFaults, AFailureIsOneOnlyIfItMeetsTheRuleAndTheFaultIsStillThere) {
  const auto recognised = [](ShippedFault fault, bool still_there, int64_t size, Verdict verdict) {
    FakeRunner runner([&](const Case&, const Evaluation&) { return off_by(still_there ? 1 : 0); });
    const Backend backend{.name = "fake[option=1]", .base_name = "fake"};
    Case c = *fault.c;
    c.inputs[0].spec.type.shape = {size};
    const Result result = verdict == Verdict::wrong ? off_by(1) : Result{{verdict}};
    return ShippedFaults(runner, backend, {std::move(fault)})
        .recognise(traced(runner, backend, {std::make_shared<const Case>(c), result}));
  };
  EXPECT_EQ(recognised(small_exp(), true, 5, Verdict::wrong), "small_exp");
  EXPECT_EQ(recognised(small_exp(), true, 7, Verdict::wrong), "");
  EXPECT_EQ(recognised(small_exp(), true, 5, Verdict::crash), "");
  EXPECT_EQ(recognised(small_exp(), false, 5, Verdict::wrong), "");
  EXPECT_EQ(recognised(small_exp("other"), true, 5, Verdict::wrong), "");

  ShippedFault of_nan = small_exp();
  of_nan.rule.value_needs[0] = {{"x", {"nan"}}};
  EXPECT_EQ(recognised(of_nan, true, 5, Verdict::wrong), "");
  ShippedFault vague = small_exp();
  vague.rule.only_with = "an old driver";
  EXPECT_EQ(recognised(vague, true, 5, Verdict::wrong), "");
}

TEST(Hunt, AShippedFaultHidesNoOtherOfItsOperator) {
  FakeRunner runner([&](const Case& c, const Evaluation& shapes) {
    const TensorType* x = operand_of("exp", c, shapes);
    const int64_t count = x != nullptr ? numel(x->shape) : 0;
    return off_by((count > 0 && count <= 6) || count >= 200 ? 1 : 0);
  });
  const Hunted found = hunted(runner, {"aten::exp.default"}, {}, 150, {small_exp()});
  EXPECT_THAT(found.titles(), testing::Contains("exp, at least 200 elements"));
  EXPECT_THAT(found.findings,
              testing::Contains(testing::Field(
                  &Finding::notes, testing::Contains(testing::HasSubstr("as small_exp: Small")))));
}

TEST(Hunt, ExplainsAnErrorInConvertingButNotOneInExporting) {
  for (const Stage stage : {Stage::exporting, Stage::convert}) {
    FakeRunner runner([&](const Case& c, const Evaluation& shapes) {
      if (operand_of("exp", c, shapes) == nullptr) return Outcome{Verdict::pass};
      return Outcome{Verdict::error, stage, "KeyError: 1"};
    });
    EXPECT_EQ(hunted(runner, {"aten::exp.default"}, {}, 10).findings.size(),
              stage == Stage::convert ? 1U : 0U);
  }
}

TEST(Hunt, KeepsAReducedFaultIfItIsStoppedWhileLookingForConditions) {
  FakeRunner runner([](const Case& c, const Evaluation&) {
    if (c.inputs[0].spec.type.dtype == Dtype::float16) throw Interrupted();
    return Outcome{Verdict::crash, Stage::run, "killed", "SIGABRT"};
  });
  const Hunted found = hunted(runner, {"aten::sin.default"}, {}, 1, {}, /*is_stopped=*/true);
  EXPECT_THAT(found.titles(), testing::SizeIs(1));
}

TEST(Hunt, KeepsAFailureThatNeverRepeats) {
  int runs = 0;
  FakeRunner runner([&](const Case&, const Evaluation&) {
    Result result{{Verdict::pass}};
    if (++runs != 5) return result;
    result = {{Verdict::crash, Stage::run, "killed", "SIGABRT"}};
    result.rate = {1, 3};
    return result;
  });
  const Hunted found = hunted(runner, {"aten::sin.default"});
  ASSERT_EQ(found.findings.size(), 1U);
  const Finding& finding = found.findings[0];
  EXPECT_EQ(finding.result.signal, "SIGABRT");
  EXPECT_EQ(finding.result.rate.value_or(Rate()).failures, 1);
  EXPECT_THAT(finding.conditions, IsEmpty());
}

TEST(Hunt, ExplainsAFailureThatNeedsAPack) {
  /// Tells of the first sin and cos that share a batch, as the real runner does of a pack.
  struct Packing : FakeRunner {
    using FakeRunner::FakeRunner;
    void run(std::span<const Task> tasks, const Listener& listener) override {
      FakeRunner::run(tasks, listener);
      std::map<std::string, const Case*> by_op;
      for (const Task& task : tasks) by_op.emplace(base_name(task.c->steps[0].op), task.c.get());
      if (!listener.failing_pack || !by_op.contains("sin") || !by_op.contains("cos")) return;
      Case pack = merge(std::vector{by_op["sin"], by_op["cos"]});
      pack.id.insert(0, "pack:");
      listener.failing_pack(pack, *tasks[0].backend, {{Verdict::crash}});
    }
  } runner([](const Case& c, const Evaluation& shapes) {
    const bool both =
        operand_of("sin", c, shapes) != nullptr && operand_of("cos", c, shapes) != nullptr;
    return Outcome{both ? Verdict::crash : Verdict::pass};
  });
  const Hunted found = hunted(runner, {"aten::sin.default", "aten::cos.default"});
  EXPECT_THAT(found.titles(), ElementsAre("sin+cos"));
  EXPECT_THAT(found.case_ids, testing::Contains(testing::StartsWith("pack:")));
}

TEST(Hunt, FindsACrashAmongPackedCases) {
  PlantedExecutor executor;
  executor.plant = [](const Job& job, Execution& execution) {
    if (has_op(job, "cos.default")) die(execution);
  };
  PackingRunner runner(executor);
  EXPECT_THAT(hunted(runner, {"aten::sin.default", "aten::cos.default"}, {}, 40).titles(),
              ElementsAre("cos"));
}

}  // namespace
}  // namespace opcliff
