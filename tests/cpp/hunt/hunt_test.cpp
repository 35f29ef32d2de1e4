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
  FakeRunner runner([](const Case&, const Evaluation&) { return Outcome(); });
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
  FakeRunner runner([](const Case&, const Evaluation&) { return Outcome(); });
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
  const auto off_by = [](double error) {
    return Mismatch{.expected = "2.0", .error = error, .units = error * 0x1p52};
  };
  EXPECT_THAT(grouped({wrong_call("aten::sin", wide, off_by(1e-7)),
                       wrong_call("aten::exp", wide, off_by(2e-7)),
                       wrong_call("aten::cos", wide, off_by(0.5))}),
              testing::ElementsAre("exp"));
}

}  // namespace
}  // namespace opcliff
