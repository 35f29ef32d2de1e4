// Hunts on the pieces of a model, against a fake backend.

#include <gmock/gmock.h>

#include "fake_runner.h"
#include "hunt/case_generator.h"
#include "support/error.h"

namespace opcliff {
namespace {

Case piece_of(const std::string& op) {
  const TensorSpec spec{{Dtype::float32, {3, 40}}};
  return {.id = op,
          .inputs = {{"x", spec}, {"y", spec}},
          .steps = {{"out", "aten::" + op, {Ref{"x"}, Ref{"y"}}}},
          .outputs = {{"out"}}};
}

Territory three_pieces(std::vector<std::string> patterns = {}) {
  return {.patterns = std::move(patterns),
          .pieces = {piece_of("add"), piece_of("mul"), piece_of("sub")}};
}

TEST(Pieces, EachRunsAsItIsFirstAndOneThatFailsSoIsNotVaried) {
  const auto schedule = schedule_for(three_pieces(), 1, {});
  const std::vector<CaseDraw> first = schedule->next_round(0);
  for (size_t i = 0; i < first.size(); ++i)
    EXPECT_EQ(first[i].source == CaseDraw::Source::plain, i < 3);
  schedule->record(first[0], Verdict::pass, 0);
  schedule->record(first[1], Verdict::wrong, 0);
  schedule->record(first[2], Verdict::unsupported, 0);
  EXPECT_THAT(schedule->next_round(0), testing::Each(testing::Field(&CaseDraw::subject, 0)));
  EXPECT_THAT(schedule->coverage().unsupported, testing::ElementsAre("sub"));
}

TEST(Pieces, OperatorsAndShardsChooseAmongThem) {
  EXPECT_THAT(three_pieces({"aten::mul"}).places(), testing::ElementsAre(1));
  Territory second_half = three_pieces();
  second_half.shard = 1;
  second_half.shards = 2;
  EXPECT_THAT(second_half.places(), testing::ElementsAre(1));
  EXPECT_THROW(three_pieces({"aten::sum"}).check(), Error);
}

TEST(Pieces, AxesThatMustBeEqualAreResizedTogether) {
  FakeRunner runner([](const Case&, const Evaluation&) { return Outcome{Verdict::pass}; });
  const Backend backend{.name = "fake"};
  CaseGenerator generator(runner, backend, three_pieces(), 1, nullptr);
  std::set<int64_t> widths;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    for (const auto& drawn : generator.make({.seed = seed, .source = CaseDraw::Source::resized})) {
      EXPECT_EQ(drawn.c->id, "add/" + std::to_string(seed) + "+resized");
      EXPECT_EQ(drawn.c->inputs[0].spec.type, drawn.c->inputs[1].spec.type);
      widths.insert(drawn.c->inputs[0].spec.type.shape[1]);
    }
  }
  EXPECT_THAT(widths, testing::IsSupersetOf({1, 39, 41, 64, 65}));
}

}  // namespace
}  // namespace opcliff
