#include <gmock/gmock.h>

#include <cmath>

#include "explain/fake_runner.h"
#include "hunt/casebook.h"
#include "hunt/schedule.h"

namespace opcliff {
namespace {

TEST(Schedule, GivesEverySubjectACaseBeforeAnyGetsALargeOne) {
  Schedule schedule({}, 1);
  std::set<size_t> seen;
  while (seen.size() < subjects().size()) {
    for (const Draw& draw : schedule.next_round()) {
      ASSERT_LE(edges()[draw.edge].elements, 1 << 15);
      seen.insert(draw.subject);
    }
  }
  EXPECT_THAT(schedule.next_round(), testing::Contains(testing::Truly([](const Draw& draw) {
                return edges()[draw.edge].elements > 1 << 20;
              })));
}

TEST(Schedule, StopsSpendingOnWhatIsUnsupported) {
  Schedule schedule({{"aten::sin.default", "aten::cos.default"}}, 1);
  std::map<std::string, int> later_draws;
  for (int round = 0; round < 6; ++round) {
    for (const Draw& draw : schedule.next_round()) {
      if (draw.source != Draw::Source::catalog) continue;
      const std::string& name = subjects()[draw.subject].name;
      schedule.record(draw, name == "aten::sin.default" ? Verdict::unsupported : Verdict::pass);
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

TEST(Casebook, JoinsALaterCaseOnlyIfItMeetsTheConditions) {
  FakeRunner runner([](const Case&, const Evaluation&) { return Outcome{Verdict::pass}; });
  const Result crash{{Verdict::crash, Stage::run, "", "SIGABRT"}};
  const auto lead = [&](const char* op, const Shape& shape) {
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
  Casebook book;
  const Catch& caught = book.add_known(
      lead("aten::sin", {1, 1, 1}),
      {{reduced, {{.quantity = Condition::Quantity::rank, .of = "x", .min = 3, .passes_at = {2}}}},
       crash});
  book.add(lead("aten::sin", {2, 3, 4, 5}));
  book.add(lead("aten::sin", {2, 3}));
  book.add(lead("aten::cos", {2, 3, 4}));
  EXPECT_EQ(caught.reduced.cases, 2);
  EXPECT_EQ(book.leads().size(), 2U);
}

/// One call that gave `got` for `expected`.
Lead wrong_call(const char* op, TensorSpec x, Mismatch mismatch) {
  FakeRunner runner([](const Case&, const Evaluation&) { return Outcome{Verdict::pass}; });
  Result result{{Verdict::wrong}};
  mismatch.bad = 1;
  result.mismatch = std::move(mismatch);
  const Case c{"c", {{"x", std::move(x)}}, {{"y", op, {Ref{"x"}}}}, {{"y"}}};
  return traced(runner, {}, {std::make_shared<const Case>(c), result});
}

/// The operators whose failures are taken for that of the first.
std::set<std::string> grouped(const std::vector<Lead>& leads) {
  Casebook book;
  const Catch& caught = book.add_known(leads[0], {{*leads[0].c}, leads[0].result, false});
  for (const Lead& lead : leads) book.add(lead);
  return caught.also_in;
}

TEST(Casebook, JoinsCousinsOnlyOnTheSameSpecialValue) {
  const TensorSpec plain{{Dtype::float32, {8}}, Normal{}};
  TensorSpec with_nan = plain;
  with_nan.sprinkle = {std::nan("")};
  const Mismatch lost{Mismatch::Kind::nonfinite, 0, "1.0", "nan"};
  const Mismatch off{Mismatch::Kind::values, 0, "1.0", "2.0"};
  EXPECT_THAT(
      grouped({wrong_call("aten::relu", with_nan, lost),
               wrong_call("aten::hardtanh", with_nan, lost), wrong_call("aten::clamp", plain, off),
               wrong_call("aten::exp", with_nan, lost)}),
      testing::ElementsAre("hardtanh"));
  EXPECT_THAT(grouped({wrong_call("aten::clamp", plain, off), wrong_call("aten::clip", plain, off),
                       wrong_call("aten::relu", plain, off)}),
              testing::ElementsAre("clip"));
}

TEST(Casebook, AnAcceptedFaultHidesNoOtherOperator) {
  const TensorSpec plain{{Dtype::float32, {8}}, Normal{}};
  const Mismatch off{Mismatch::Kind::values, 0, "1.0", "2.0"};
  const Lead known = wrong_call("aten::clamp", plain, off);
  Casebook book;
  book.add_known(known, {{*known.c}, known.result}).accepted = true;
  book.add(known);
  book.add(wrong_call("aten::clip", plain, off));
  ASSERT_EQ(book.leads().size(), 1U);
  EXPECT_EQ(book.leads().front().c->steps[0].op, "aten::clip");
}

TEST(Casebook, JoinsAnyOperatorThatNarrowsTheSameDtype) {
  const TensorSpec wide{{Dtype::float64, {8}}, Normal{}};
  const auto gives = [](const char* got, double error) {
    return Mismatch{.got = got, .expected = "2.0000001", .error = error, .units = error * 0x1p52};
  };
  // The error of tan is as small, but no float32 has its value.
  EXPECT_THAT(grouped({wrong_call("aten::sin", wide, gives("2.0", 1e-7)),
                       wrong_call("aten::exp", wide, gives("2.0", 1e-7)),
                       wrong_call("aten::tan", wide, gives("2.0000002", 1e-7)),
                       wrong_call("aten::cos", wide, gives("2.5", 0.5))}),
              testing::ElementsAre("exp"));
}

TEST(Casebook, JoinsEightBitResultsOnlyIfBothTrulyOverflow) {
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
  const auto gives = [&](const char* op, const char* got) {
    return traced(runner, {},
                  wrong_call(op, {{Dtype::int8, {8}}, RandInt{0, 9}},
                             {.got = got, .expected = "-56", .shape = {8}}));
  };
  EXPECT_THAT(grouped({gives("aten::neg", "127"), gives("aten::abs", "127"),
                       gives("aten::sign", "127"), gives("aten::relu", "-55")}),
              testing::ElementsAre("abs"));
  EXPECT_THAT(grouped({gives("aten::sign", "127"), gives("aten::relu", "-55")}),
              testing::IsEmpty());
}

TEST(Casebook, JoinsRelatedOperatorsOnlyOnTheSameDamage) {
  const TensorSpec plain{{Dtype::float32, {8}}, Normal{}};
  const auto gives = [&](const char* op, const char* got, const char* expected) {
    return wrong_call(op, plain, {.got = got, .expected = expected});
  };
  EXPECT_THAT(grouped({gives("aten::var", "3.0", "2.0"), gives("aten::var_mean", "6.0", "4.0"),
                       gives("aten::std", "0.0", "1.4")}),
              testing::ElementsAre("var_mean"));
}

TEST(Casebook, AnAcceptedFaultHidesNoOtherModeLayoutOrSteadyFailure) {
  const TensorSpec plain{{Dtype::float32, {2, 2, 2, 2}}, Normal{}};
  const Lead other = wrong_call("aten::sin", plain, {.got = "1.0", .expected = "2.0"});
  const auto is_hidden_by = [&](const std::function<void(KnownFault&)>& narrow) {
    KnownFault fault{{*other.c}, other.result};
    narrow(fault);
    Casebook book;
    book.add_known(other, fault).accepted = true;
    book.add(other);
    return book.leads().empty();
  };
  EXPECT_TRUE(is_hidden_by([](KnownFault&) {}));
  EXPECT_FALSE(is_hidden_by(
      [](KnownFault& fault) { fault.reduced.steps[0].args.emplace_back(std::string("mean")); }));
  EXPECT_FALSE(is_hidden_by([](KnownFault& fault) {
    fault.conditions = {{.quantity = Condition::Quantity::layout, .of = "x"}};
  }));
  EXPECT_FALSE(is_hidden_by([](KnownFault& fault) { fault.result.rate = {1, 20}; }));
}

TEST(Schedule, CountsNoInconclusiveCaseAsCompared) {
  Schedule schedule({{"aten::sin.default"}}, 1);
  for (const Draw& draw : schedule.next_round()) schedule.record(draw, Verdict::inconclusive, 1);
  EXPECT_THAT(schedule.coverage().unsupported, testing::Contains("aten::sin.default"));
}

}  // namespace
}  // namespace opcliff
