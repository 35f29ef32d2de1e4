#include "hunt/frontier.h"

#include <gmock/gmock.h>

#include "hunt/matches.h"

namespace opcliff {
namespace {

using testing::ElementsAre;
using testing::Key;

Frontier::Candidate candidate(std::string id, size_t steps, std::vector<Mark> reached) {
  Case c{std::move(id)};
  c.steps.resize(steps);
  return {{}, std::make_shared<const Case>(std::move(c)), std::move(reached)};
}

template <class Source>
std::map<std::string, int> draws_by_parent(Source& source, size_t most) {
  std::map<std::string, int> counts;
  for (const CaseDraw& draw : source.draw(most)) ++counts[draw.parent->id];
  return counts;
}

TEST(Frontier, KeepsTheShortestCaseOfEachMark) {
  Frontier frontier(1);
  EXPECT_TRUE(frontier.draw(10).empty());
  frontier.admit(
      {candidate("long", 5, {{1}}), candidate("same", 6, {{1}}), candidate("new", 6, {{2}})});
  frontier.admit({candidate("short", 2, {{1}})});
  EXPECT_THAT(draws_by_parent(frontier, 10), ElementsAre(Key("new"), Key("short")));
}

TEST(Frontier, ACaseKeepsItsNewMarksItsRewritesAndItsRarestOfSeveralSteps) {
  const Frontier::Known known = {{1, {1, 0}}, {2, {1, 9}}, {3, {2, 9}}, {4, {2, 1}},
                                 {5, {2, 2}}, {6, {3, 3}}, {7, {5, 9}}};
  std::vector<uint32_t> kept;
  for (const Mark& mark : worth_keeping({{1}, {2, true}, {3}, {4}, {5}, {6}, {7}, {8}}, 4, known))
    kept.push_back(mark.number);
  EXPECT_THAT(kept, testing::UnorderedElementsAre(2U, 4U, 5U, 6U, 7U, 8U));
}

TEST(Frontier, ADrawNamesTheOperatorsThatItsOwnMarksLookFor) {
  Frontier frontier(1);
  frontier.admit({candidate("first", 1, {{1, false, {"exp"}}})});
  frontier.admit({candidate("next", 2, {{1, false, {"exp"}}, {2, false, {"permute", "rand"}}})});
  for (const CaseDraw& draw : frontier.draw(16))
    EXPECT_THAT(draw.looked_for, ElementsAre(draw.parent->id == "first" ? "exp" : "permute"));
}

TEST(Frontier, AParentWhoseNearMissesFailGetsFewer) {
  Frontier frontier(1);
  frontier.admit({candidate("failing", 3, {{1}}), candidate("quiet", 3, {{2}})});
  for (const CaseDraw& draw : frontier.draw(8)) {
    if (draw.parent->id == "failing") frontier.note_fault(draw);
  }
  auto counts = draws_by_parent(frontier, 16);
  EXPECT_LT(2 * counts["failing"], counts["quiet"]);
}

TEST(Matches, ChangesAgainTheNearMissesThatStillMatch) {
  Matches matches(1);
  matches.admit({candidate("pattern", 3, {{1}}), candidate("pattern+axis", 3, {{1}}),
                 candidate("far longer", 9, {{1}}), candidate("translated", 1, {{2}}),
                 candidate("removed", 1, {{3, true}})});
  std::map<std::string, int> counts;
  for (int round = 0; round < 20; ++round) counts.merge(draws_by_parent(matches, 16));
  EXPECT_THAT(counts, ElementsAre(Key("pattern"), Key("pattern+axis"), Key("removed")));
}

TEST(Matches, APatternGetsMoreDrawsForMoreMarksUpToAPoint) {
  const auto of = [](const std::string& op, uint32_t first, uint32_t count) {
    std::vector<Mark> marks;
    for (uint32_t i = 0; i < count; ++i) marks.push_back({first + i});
    const Case c{op, {}, {{"a", op}, {"b", op}}};
    return Frontier::Candidate{{}, std::make_shared<const Case>(c), std::move(marks)};
  };
  Matches matches(1);
  matches.admit({of("aten::cos", 0, 2), of("aten::exp", 10, 20), of("aten::sin", 100, 200)});
  EXPECT_THAT(draws_by_parent(matches, 21),
              ElementsAre(testing::Pair("aten::cos", 1), testing::Pair("aten::exp", 10),
                          testing::Pair("aten::sin", 10)));
}

TEST(Matches, ARewriteGetsDrawsByItsStepsHoweverFewMarksItHas) {
  const auto of = [](const std::string& op, size_t steps, std::vector<Mark> marks) {
    const Case c{op, {}, std::vector<Step>(steps, {"a", op})};
    return Frontier::Candidate{{}, std::make_shared<const Case>(c), std::move(marks)};
  };
  Matches matches(1);
  matches.admit(
      {of("aten::cos", 1, {{1, true}, {2, true}, {3}, {4}}), of("aten::sin", 5, {{5, true}})});
  std::map<std::string, int> counts = draws_by_parent(matches, 32);
  EXPECT_GT(counts["aten::sin"], 3 * counts["aten::cos"]);
}

TEST(Matches, OnlyAPatternThatIsRewrittenGetsSymbolicAxes) {
  for (const bool rewrites : {true, false}) {
    Matches matches(1);
    matches.admit({candidate("pattern", 3, {{1, rewrites}})});
    const std::vector<CaseDraw> draws = matches.draw(16);
    EXPECT_EQ(std::ranges::count(draws, CaseDraw::Source::symbolic, &CaseDraw::source),
              rewrites ? 1 : 0);
  }
}

TEST(Matches, TheFirstCaseOfARewriteGetsEachTurnOnceHoweverManyMarksItHas) {
  Matches matches(1);
  matches.admit(
      {candidate("pattern+axis", 3, {{1, true}}), candidate("pattern", 3, {{1, true}, {2, true}})});
  size_t turns = 0;
  for (int round = 0; round < 10; ++round) {
    for (const CaseDraw& draw : matches.draw(16)) {
      if (!draw.in_turn) continue;
      EXPECT_EQ(draw.parent->id, "pattern");
      EXPECT_EQ(draw.in_turn, turns++);
    }
  }
  EXPECT_GT(turns, 80U);
}

TEST(Matches, CrossesOnlyTheNearMissesThatWereStillRewritten) {
  Matches matches(1);
  const Frontier::Candidate root = candidate("pattern", 3, {{1, true}});
  matches.admit({root});
  for (size_t turn = 0; turn < 12; ++turn) {
    const bool rewritten = turn % 2 == 0;
    Frontier::Candidate child = candidate(rewritten ? "pattern+kept" : "pattern+refused", 3,
                                          {{rewritten ? 1U : 2U, rewritten}});
    child.draw.parent = root.c;
    child.draw.in_turn = turn;
    matches.admit({child});
  }
  std::set<std::string> crossed;
  for (int round = 0; round < 20; ++round) {
    for (const CaseDraw& draw : matches.draw(32)) {
      for (const auto& each : draw.crossed) crossed.insert(each->id);
    }
  }
  EXPECT_THAT(crossed, ElementsAre("pattern+kept"));
}

TEST(Matches, PatternsThatOnePlaceRewritesAreKeptApart) {
  const auto of = [](const std::string& op, std::vector<Mark> marks) {
    const Case c{op, {}, {{"a", op}}};
    return Frontier::Candidate{{}, std::make_shared<const Case>(c), std::move(marks)};
  };
  Matches matches(1);
  matches.admit({of("aten::sin", {{1}, {2}, {9, true}}), of("aten::exp", {{3}, {9, true}}),
                 of("aten::cos", {{2}, {4}})});
  const auto counts = draws_by_parent(matches, 100);
  EXPECT_THAT(counts, ElementsAre(Key("aten::exp"), Key("aten::sin")));
  EXPECT_GE(counts.at("aten::exp"), 5);
}

TEST(Matches, ANearMissThatIsOnlySeenToBeRewrittenStaysWithItsPattern) {
  Matches matches(1);
  matches.admit({candidate("pattern", 3, {{1}, {9, true}})});
  const std::vector<CaseDraw> draws = matches.draw(8);
  Frontier::Candidate child = candidate("pattern+axis", 3, {{9, true}});
  child.draw = {.matched = 1, .watched = Watched::rewrites};
  EXPECT_GT(std::ranges::count(draws, Watched::rewrites, &CaseDraw::watched), 4);
  matches.admit({child});
  std::set<uint32_t> pools;
  for (int round = 0; round < 10; ++round) {
    for (const CaseDraw& draw : matches.draw(8)) {
      if (draw.parent == child.c) pools.insert(draw.matched.value_or(0));
    }
  }
  EXPECT_THAT(pools, ElementsAre(1, 9));
}

TEST(Matches, ThePatternAsItIsWrittenOutlastsItsNearMisses) {
  Matches matches(1);
  std::string id = "pattern";
  for (int i = 0; i < 100; ++i, id += i % 10 == 1 ? "+size" : "/7")
    matches.admit({candidate(id, 3, {{1}})});
  int own = 0;
  for (int round = 0; round < 50; ++round) own += draws_by_parent(matches, 8)["pattern"];
  EXPECT_NEAR(own, 400.0 / 6, 25);
}

}  // namespace
}  // namespace opcliff
