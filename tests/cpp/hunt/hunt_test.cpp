#include <gmock/gmock.h>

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

}  // namespace
}  // namespace opcliff
