#include <gmock/gmock.h>

#include <cmath>

#include "fake_runner.h"
#include "graph/sweep.h"
#include "hunt/catalog_schedule.h"
#include "hunt/deduplicator.h"
#include "hunt/tracing.h"

namespace opcliff {
namespace {

TEST(CatalogSchedule, GivesEverySubjectACaseWithinAFewRoundsAndLargeOnesFromTheSecond) {
  CatalogSchedule schedule({}, 1);
  std::set<size_t> seen;
  for (int round = 0; round < 8; ++round) {
    int64_t most = 0;
    for (const CaseDraw& draw : schedule.next_round(0)) {
      most = std::max(most, edges()[draw.edge].elements);
      seen.insert(draw.subject);
    }
    EXPECT_EQ(most > 1 << 20, round > 0);
  }
  EXPECT_EQ(seen.size(), subjects().size());
}

TEST(CatalogSchedule, StopsSpendingOnWhatIsUnsupported) {
  CatalogSchedule schedule({{"aten::sin.default", "aten::cos.default"}}, 1);
  std::map<std::string, int> later_draws;
  for (int round = 0; round < 6; ++round) {
    for (const CaseDraw& draw : schedule.next_round(0)) {
      if (draw.source != CaseDraw::Source::plain) continue;
      const std::string& name = subjects()[draw.subject].name;
      schedule.record(draw, name == "aten::sin.default" ? Verdict::unsupported : Verdict::pass, 0);
      later_draws[name] += round > 1 ? 1 : 0;
    }
  }
  EXPECT_LT(later_draws["aten::sin.default"] * 10, later_draws["aten::cos.default"]);
  EXPECT_THAT(schedule.coverage().unsupported, testing::ElementsAre("aten::sin.default"));
}

TEST(Territory, ShardsShareTheSubjectsBetweenThem) {
  size_t total = 0;
  for (size_t shard = 0; shard < 7; ++shard) total += Territory{{}, shard, 7}.size();
  EXPECT_EQ(total, subjects().size());
}

TEST(Deduplicator, JoinsALaterCaseOnlyIfItMeetsTheConditions) {
  FakeRunner runner([](const Case&, const Evaluation&) { return Outcome{Verdict::pass}; });
  const Result crash{{Verdict::crash, Stage::run, "", "SIGABRT"}};
  const auto failure = [&](const char* op, const Shape& shape) {
    const Case c{"c",
                 {{"x", {{Dtype::float32, shape}, Normal{}}}},
                 {{"n", "aten::neg", {Ref{"x"}}}, {"y", op, {Ref{"n"}}}},
                 {{"y"}}};
    return traced(runner, {}, {std::make_shared<const Case>(c), crash});
  };
  const Case reduced{"c",
                     {{"x", {{Dtype::float32, {1, 1, 1}}, Normal{}}}},
                     {{"y", "aten::sin", {Ref{"x"}}}},
                     {{"y"}}};
  Deduplicator book;
  const Bucket& bucket = book.add_known(
      failure("aten::sin", {1, 1, 1}),
      {{reduced, {{.quantity = Condition::Quantity::rank, .of = "x", .min = 3, .passes_at = {2}}}},
       crash,
       Depth::complete});
  book.add(failure("aten::sin", {2, 3, 4, 5}));
  book.add(failure("aten::sin", {2, 3}));
  book.add(failure("aten::cos", {2, 3, 4}));
  EXPECT_EQ(bucket.reduced.cases, 2);
  EXPECT_EQ(book.waiting().size(), 2U);
}

TEST(Deduplicator, PartsALongerGraphInWhichTheFaultsOwnStepsAreRight) {
  const Input x{"x", {{Dtype::float32, {4}}, Normal{}}};
  const Result crash{{Verdict::crash, Stage::run, "", "SIGABRT"}};
  const Case own{"own", {x}, {{"y", "aten::sin", {Ref{"x"}}}}, {{"y"}}};
  const Case longer{
      "longer", {x}, {{"n", "aten::neg", {Ref{"x"}}}, {"y", "aten::sin", {Ref{"n"}}}}, {{"y"}}};
  for (const bool fails_alone : {true, false}) {
    FakeRunner runner([&](const Case& c, const Evaluation&) {
      return fails_alone || c.steps.size() > 1 ? crash : Result{{Verdict::pass}};
    });
    const Backend backend;
    Prober prober(runner, backend);
    const auto failure = [&](const Case& c) {
      return traced(runner, backend, {std::make_shared<const Case>(c), crash});
    };
    Deduplicator book;
    const Bucket& bucket = book.add_known(failure(own), {{own}, crash, Depth::complete});
    book.add(failure(longer));
    book.add(failure(longer));
    int tries = 0;
    for (; auto doubt = book.take_doubt(); ++tries)
      book.settle_doubt(*doubt, fails_in_part(prober, doubt->fault, doubt->failure));
    EXPECT_EQ(tries, fails_alone ? 1 : 2);
    EXPECT_EQ(bucket.reduced.cases, fails_alone ? 3 : 1);
    EXPECT_EQ(book.waiting().size(), fails_alone ? 0U : 2U);
  }
}

TEST(Deduplicator, AFaultOfAWriteAmongStepsTakesInOnlyWrites) {
  FakeRunner runner([](const Case&, const Evaluation&) { return Outcome{Verdict::pass}; });
  const Result crash{{Verdict::crash, Stage::run, "", "SIGABRT"}};
  const auto failure = [&](const char* op) {
    const Case c{"c",
                 {{"x", {{Dtype::float32, {4}}, Normal{}}}},
                 {{"s", "aten::sin", {Ref{"x"}}}, {"y", op, {Ref{"s"}}}},
                 {{"y"}}};
    return traced(runner, {}, {std::make_shared<const Case>(c), crash});
  };
  const auto takes_in = [&](const char* own, const char* other) {
    Deduplicator book;
    book.add_known(failure(own), {{*failure(own).c}, crash, Depth::complete});
    book.add(failure(other));
    return book.waiting().empty();
  };
  EXPECT_TRUE(takes_in("aten::neg_", "aten::neg_"));
  EXPECT_TRUE(takes_in("aten::neg", "aten::neg_"));
  EXPECT_FALSE(takes_in("aten::neg_", "aten::neg"));
}

TEST(Deduplicator, JoinsAnyOperatorsThatRaiseAlikeOnInputsThatShareMemory) {
  FakeRunner runner([](const Case&, const Evaluation&) { return Outcome{Verdict::pass}; });
  const auto failure = [&](const char* op, const char* storage, const char* frame) {
    Case c{"c", {{"x", {{Dtype::float32, {4}}, Normal{}}}}, {{"y", op, {Ref{"x"}}}}, {{"y"}}};
    c.inputs[0].storage = storage;
    Result error{{Verdict::error, Stage::run, "IndexError: no such axis"}};
    error.python_backtrace = {frame};
    return traced(runner, {}, {std::make_shared<const Case>(c), error});
  };
  const auto joins = [](const Failure& own, const Failure& other) {
    return sameness({{*own.c}, own.result}, other) != Sameness::different;
  };
  const Failure own = failure("aten::sin", "block", "line 1");
  EXPECT_TRUE(joins(own, failure("aten::neg", "block", "line 1")));
  EXPECT_FALSE(joins(own, failure("aten::neg", "block", "line 2")));
  EXPECT_FALSE(joins(own, failure("aten::neg", "", "line 1")));
  EXPECT_FALSE(joins(failure("aten::sin", "", "line 1"), failure("aten::neg", "", "line 1")));
}

TEST(LargeCases, HangOnlyIfTheirTimeDoesNotGrowSteadily) {
  struct Timed : FakeRunner {
    using FakeRunner::FakeRunner;
    std::function<double(double)> seconds;
    void run(std::span<const Task> tasks, const Listener& listener) override {
      const auto length = static_cast<double>(numel(tasks[0].c->inputs[0].spec.type.shape));
      listener.done(0, {{seconds(length) > tasks[0].seconds ? Verdict::hang : Verdict::pass}});
    }
  } runner([](const Case&, const Evaluation&) { return Outcome{Verdict::pass}; });
  const Case c{"c",
               {{"x", {{Dtype::float16, {(int64_t{1} << 32) + 64}}, Normal{}}}},
               {{"y", "aten::sin", {Ref{"x"}}}},
               {{"y"}}};
  const auto hangs = [&](std::function<double(double)> seconds) {
    runner.seconds = std::move(seconds);
    return stops_answering(runner, {}, c);
  };
  EXPECT_TRUE(hangs([](double n) { return n > 0x1p32 ? 1e9 : 1; }));
  EXPECT_TRUE(hangs([](double n) { return n > 0x1p31 ? 1e9 : 1; }));
  EXPECT_FALSE(hangs([](double n) { return 61 * n / 0x1p32; }));
  EXPECT_FALSE(hangs([](double n) { return 61 * n * n / 0x1p64; }));
}

TEST(Deduplicator, HoldsASweepToTheSizesThatFail) {
  FakeRunner runner([](const Case&, const Evaluation&) { return Outcome{Verdict::pass}; });
  const auto failure = [&](const std::vector<Shape>& later, int sample) {
    Case c{"c",
           {{"x", {{Dtype::float32, {later.empty() ? 9 : 4}}, Normal{}}}},
           {{"y", "aten::sin", {Ref{"x"}}}},
           {{"y"}}};
    set_sweep(c.inputs[0], later);
    Result result{{Verdict::crash, Stage::run, "", "SIGABRT"}};
    result.sample = sample;
    return traced(runner, {}, {std::make_shared<const Case>(c), result});
  };
  const Failure fixed = failure({}, 0);
  const Condition long_enough{
      .quantity = Condition::Quantity::numel, .of = "x", .min = 9, .passes_at = {8}};
  Deduplicator book;
  book.add_known(fixed, {{*fixed.c, {long_enough}}, fixed.result, Depth::complete});
  book.add(failure({{6}, {12}}, 2));
  EXPECT_TRUE(book.waiting().empty());
  book.add(failure({{6}, {12}}, 1));
  EXPECT_EQ(book.waiting().size(), 1U);
}

/// One call that gave `got` for `expected`.
Failure wrong_call(const char* op, TensorSpec x, Mismatch mismatch) {
  FakeRunner runner([](const Case&, const Evaluation&) { return Outcome{Verdict::pass}; });
  Result result{{Verdict::wrong}};
  mismatch.bad = 1;
  result.mismatch = std::move(mismatch);
  const Case c{"c", {{"x", std::move(x)}}, {{"y", op, {Ref{"x"}}}}, {{"y"}}};
  return traced(runner, {}, {std::make_shared<const Case>(c), result});
}

/// The operators whose failures are taken for that of the first.
std::set<std::string> grouped(const std::vector<Failure>& failures) {
  Deduplicator book;
  const Bucket& bucket = book.add_known(failures[0], {{*failures[0].c}, failures[0].result});
  for (const Failure& failure : failures) book.add(failure);
  return bucket.also_in;
}

TEST(Deduplicator, JoinsCousinsOnlyOnTheSameSpecialValue) {
  const TensorSpec plain{{Dtype::float32, {8}}, Normal{}};
  TensorSpec with_nan = plain;
  with_nan.sprinkle = {std::nan("")};
  const Mismatch lost{Mismatch::Kind::nonfinite, 0, 1.0, std::nan("")};
  const Mismatch off{Mismatch::Kind::values, 0, 1.0, 2.0};
  EXPECT_THAT(
      grouped({wrong_call("aten::relu", with_nan, lost),
               wrong_call("aten::hardtanh", with_nan, lost), wrong_call("aten::clamp", plain, off),
               wrong_call("aten::exp", with_nan, lost)}),
      testing::ElementsAre("hardtanh"));
  EXPECT_THAT(grouped({wrong_call("aten::clamp", plain, off), wrong_call("aten::clip", plain, off),
                       wrong_call("aten::relu", plain, off)}),
              testing::ElementsAre("clip"));
}

TEST(Deduplicator, AnAcceptedFaultHidesNoOtherOperator) {
  const TensorSpec plain{{Dtype::float32, {8}}, Normal{}};
  const Mismatch off{Mismatch::Kind::values, 0, 1.0, 2.0};
  const Failure known = wrong_call("aten::clamp", plain, off);
  Deduplicator book;
  book.add_known(known, {{*known.c}, known.result, Depth::complete}).accepted = true;
  book.add(known);
  book.add(wrong_call("aten::clip", plain, off));
  ASSERT_EQ(book.waiting().size(), 1U);
  EXPECT_EQ(book.waiting().front().c->steps[0].op, "aten::clip");
}

TEST(Deduplicator, JoinsAnyOperatorThatNarrowsTheSameDtype) {
  const TensorSpec wide{{Dtype::float64, {8}}, Normal{}};
  const auto gives = [](const Scalar& got, double error) {
    return Mismatch{.got = got, .expected = 2.0000001, .error = error, .units = error * 0x1p52};
  };
  // The error of tan is as small, but no float32 has its value.
  EXPECT_THAT(grouped({wrong_call("aten::sin", wide, gives(2.0, 1e-7)),
                       wrong_call("aten::exp", wide, gives(2.0, 1e-7)),
                       wrong_call("aten::tan", wide, gives(2.0000002, 1e-7)),
                       wrong_call("aten::cos", wide, gives(2.5, 0.5))}),
              testing::ElementsAre("exp"));
}

TEST(Deduplicator, JoinsEightBitResultsOnlyIfBothTrulyOverflow) {
  // In int64, the operators `neg` and `abs` give 200 here, and `sign` gives 1.
  struct Overflowing : FakeRunner {
    using FakeRunner::FakeRunner;
    std::optional<Evaluation> evaluate(const Case& c, const Backend& backend,
                                       bool values) override {
      auto eager = FakeRunner::evaluate(c, backend, values);
      if (values) eager->outputs[0].set(0, int64_t{c.steps[0].op == "aten::sign" ? 1 : 200});
      return eager;
    }
  } runner([](const Case&, const Evaluation&) { return Outcome{Verdict::pass}; });
  const auto gives = [&](const char* op, const Scalar& got) {
    return traced(runner, {},
                  wrong_call(op, {{Dtype::int8, {8}}, RandInt{0, 9}},
                             {.got = got, .expected = int64_t{-56}, .shape = {8}}));
  };
  EXPECT_THAT(grouped({gives("aten::neg", int64_t{127}), gives("aten::abs", int64_t{127}),
                       gives("aten::sign", int64_t{127}), gives("aten::relu", int64_t{-55})}),
              testing::ElementsAre("abs"));
  EXPECT_THAT(grouped({gives("aten::sign", int64_t{127}), gives("aten::relu", int64_t{-55})}),
              testing::IsEmpty());
}

TEST(Deduplicator, JoinsRelatedOperatorsOnlyOnTheSameDamage) {
  const TensorSpec plain{{Dtype::float32, {8}}, Normal{}};
  const auto gives = [&](const char* op, const Scalar& got, const Scalar& expected) {
    return wrong_call(op, plain, {.got = got, .expected = expected});
  };
  EXPECT_THAT(grouped({gives("aten::var", 3.0, 2.0), gives("aten::var_mean", 6.0, 4.0),
                       gives("aten::std", 0.0, 1.4)}),
              testing::ElementsAre("var_mean"));
}

TEST(Deduplicator, AnAcceptedFaultHidesNoOtherModeLayoutOrSteadyFailure) {
  const TensorSpec plain{{Dtype::float32, {2, 2, 2, 2}}, Normal{}};
  const Failure other = wrong_call("aten::sin", plain, {.got = 1.0, .expected = 2.0});
  const auto is_hidden_by = [&](const std::function<void(Fault&)>& narrow) {
    Fault fault{{*other.c}, other.result, Depth::complete};
    narrow(fault);
    Deduplicator book;
    book.add_known(other, fault).accepted = true;
    book.add(other);
    return book.waiting().empty();
  };
  EXPECT_TRUE(is_hidden_by([](Fault&) {}));
  EXPECT_FALSE(is_hidden_by(
      [](Fault& fault) { fault.reduced.steps[0].args.emplace_back(std::string("mean")); }));
  EXPECT_FALSE(is_hidden_by([](Fault& fault) {
    fault.conditions = {{.quantity = Condition::Quantity::layout, .of = "x"}};
  }));
  EXPECT_FALSE(is_hidden_by([](Fault& fault) { fault.result.rate = {1, 20}; }));
}

TEST(Deduplicator, ADeathThatNeverCameAgainJoinsAFaultThatKillsAtTimes) {
  const auto death = [](const char* op, const char* signal, std::optional<Rate> rate) {
    Failure failure =
        wrong_call(op, {{Dtype::float32, {2}}, Normal{}}, {.got = 1.0, .expected = 2.0});
    failure.result = {{Verdict::crash, Stage::run, "killed", signal}};
    failure.result.rate = rate;
    return failure;
  };
  const auto joins = [](const Failure& known, const Failure& other) {
    Deduplicator book;
    book.add_known(known, {{*known.c}, known.result, Depth::complete});
    book.add(other);
    return book.waiting().empty();
  };
  const Failure culprit = death("aten::sin", "SIGSEGV", Rate{3, 4});
  const Failure victim = death("aten::tril", "SIGABRT", Rate{1, 4});
  EXPECT_TRUE(joins(culprit, victim));
  EXPECT_FALSE(joins(culprit, death("aten::tril", "SIGABRT", Rate{2, 4})));
  EXPECT_FALSE(joins(culprit, death("aten::tril", "SIGABRT", std::nullopt)));
  EXPECT_FALSE(joins(death("aten::sin", "SIGSEGV", std::nullopt), victim));
}

TEST(CatalogSchedule, CountsNoInconclusiveCaseAsCompared) {
  CatalogSchedule schedule({{"aten::sin.default"}}, 1);
  for (const CaseDraw& draw : schedule.next_round(0))
    schedule.record(draw, Verdict::inconclusive, 1);
  EXPECT_THAT(schedule.coverage().unsupported, testing::Contains("aten::sin.default"));
}

}  // namespace
}  // namespace opcliff
