#include "hunt/matches.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "hunt/crossing.h"

namespace opcliff {
namespace {

constexpr size_t kGenerations = 6;
constexpr size_t kCasesOfAGeneration = 3;
/// In a longer case, most changes are to steps outside the pattern.
constexpr size_t kMostFurtherSteps = 2;
/// In one round.
constexpr int kDrawsForAPattern = 16;
/// A rewrite may hold only for the sizes that it is shown. Such a case costs a conversion, so they
/// come ever further apart.
constexpr size_t kTurnsForASymbolic = 8;
/// Of the others it is enough to know whether they are still rewritten.
constexpr int kDrawsForACloseWatch = 6;
/// Other marks may be of a match that was given up.
constexpr double kWeightOfARewrittenStep = 40;
constexpr size_t kStepsOfALongPattern = 5;
constexpr double kShareOfRewrites = 0.8;
/// Operators that are only rewritten where another pattern is may be a pattern of their own, but
/// mostly just hold that one.
constexpr double kShareOfABorrower = 0.125;
/// Most faults need one change, and random draws would repeat some before they had met the others.
constexpr double kShareOfRoots = 0.75;
/// After so many of its changes, half of a root's draws put several together.
constexpr size_t kTurnsOfARoot = 150;
constexpr size_t kMostCrossed = 5;
/// Operators that have far fewer marks to themselves mostly just take a side branch of another
/// pattern's code.
constexpr size_t kMarksOfAWholePattern = 20;

std::string pattern_of(const Case& c) {
  std::set<std::string_view> operators;
  for (const Step& step : c.steps) operators.insert(base_name(step.op));
  return fmt::format("{}", fmt::join(operators, " "));
}

}  // namespace

void Matches::admit(const std::vector<Frontier::Candidate>& candidates) {
  for (const Frontier::Candidate& each : candidates) {
    const bool rewritten = std::ranges::any_of(each.reached, &Mark::rewrites);
    std::set<uint32_t> marks;
    for (const Mark& mark : each.reached) {
      marks.insert(mark.number);
      if (mark.rewrites) pools_[mark.number].is_a_rewrite = true;
    }
    // Its own pattern's mark was not looked for.
    if (rewritten && each.draw.matched && each.draw.watched == Watched::rewrites)
      marks.insert(*each.draw.matched);
    if (rewritten && each.draw.in_turn) {
      Brood& brood = broods_[each.draw.parent->id];
      brood.rewritten.push_back(each.c);
      if (keeps_the_steps(*each.draw.parent, *each.c)) brood.carried.push_back(each.c);
    }
    for (const uint32_t mark : marks) {
      Pool& pool = pools_[mark];
      pool.rewrites = pool.rewrites && rewritten;
      keep(pool, {.subject = each.draw.subject,
                  .source = CaseDraw::Source::near_miss,
                  .parent = each.c,
                  .matched = mark});
    }
  }
}

void Matches::keep(Pool& pool, CaseDraw draw) {
  const auto length = [](const Case& c) {
    return std::pair(c.steps.size(), std::ranges::count(c.id, '+'));
  };
  if (!pool.root.parent || length(*draw.parent) < length(*pool.root.parent)) pool.root = draw;
  if (draw.parent->steps.size() < pool.fewest_steps) pool.pattern = pattern_of(*draw.parent);
  pool.fewest_steps = std::min(pool.fewest_steps, draw.parent->steps.size());
  const auto is_long = [&](const CaseDraw& each) {
    return each.parent->steps.size() > pool.fewest_steps + kMostFurtherSteps;
  };
  if (is_long(draw)) return;
  std::vector<CaseDraw>& peers = pool.generations[std::ranges::count(draw.parent->id, '+')];
  if (peers.size() == kCasesOfAGeneration)
    peers.erase(peers.begin() + random_.between(0, std::ssize(peers) - 1));
  peers.push_back(std::move(draw));
  for (auto& [changes, cases] : pool.generations) std::erase_if(cases, is_long);
  std::erase_if(pool.generations, [](const auto& each) { return each.second.empty(); });
  if (pool.generations.size() > kGenerations)
    pool.generations.erase(std::prev(pool.generations.end()));
}

void Matches::note_fault(const CaseDraw& draw) {
  if (draw.matched) ++uses_[pools_.at(*draw.matched).pattern].faults;
}

bool Matches::draw_from_root(const CaseDraw& root, std::vector<CaseDraw>& draws) {
  if (!random_.chance(kShareOfRoots)) return false;
  Brood& brood = broods_[root.parent->id];
  const auto add = [&]() -> CaseDraw& {
    CaseDraw& draw = draws.emplace_back(root);
    draw.seed = random_.bits() % 1'000'000;
    draw.watched = Watched::rewrites;
    return draw;
  };
  if (brood.turns >= kTurnsForASymbolic * (brood.symbolic + 1) * (brood.symbolic + 1)) {
    CaseDraw& draw = add();
    draw.source = CaseDraw::Source::symbolic;
    draw.solo = true;
    // So that each has another axis.
    draw.seed = brood.symbolic++;
    return true;
  }
  const double crossing =
      static_cast<double>(brood.turns) / static_cast<double>(brood.turns + kTurnsOfARoot);
  if (brood.carried.size() >= kMostCrossed && random_.chance(crossing)) {
    CaseDraw& draw = add();
    draw.crossed = {random_.pick(brood.rewritten)};
    for (int64_t more = random_.between(2, kMostCrossed); more > 0; --more)
      draw.crossed.push_back(random_.pick(brood.carried));
    return true;
  }
  // Eager PyTorch rejects about half of them, at little cost.
  for (int i = 0; i < 2; ++i) add().in_turn = brood.turns++;
  return true;
}

std::vector<CaseDraw> Matches::draw(size_t most) {
  struct Group {
    Use* use = nullptr;
    std::vector<const Pool*> pools, rewriting;

    /// A rewrite that is listed in a table has no code of its own, and so few marks. The more steps
    /// it spans, the more changes there are to try.
    double weight() const {
      const auto marks = static_cast<double>(std::min(pools.size(), kMarksOfAWholePattern));
      if (rewriting.empty()) return marks;
      const size_t steps = std::min(rewriting[0]->fewest_steps, kStepsOfALongPattern);
      const double whole = kWeightOfARewrittenStep * static_cast<double>(steps);
      const bool borrows = pools.size() < kMarksOfAWholePattern &&
                           std::ranges::none_of(rewriting, &Pool::is_a_rewrite);
      return borrows ? std::max(marks, kShareOfABorrower * whole) : whole;
    }
  };
  std::map<std::string_view, Group> patterns;
  for (const auto& [mark, pool] : pools_) {
    if (pool.fewest_steps < 2 && !pool.rewrites) continue;
    Group& pattern = patterns[pool.pattern];
    pattern.use = &uses_[pool.pattern];
    pattern.pools.push_back(&pool);
    if (pool.rewrites) pattern.rewriting.push_back(&pool);
  }
  const auto use = [](const auto& each) {
    const Group& pattern = each.second;
    return (pattern.use->tries + 1) * (1 + pattern.use->faults / 2.0) / pattern.weight();
  };
  std::vector<CaseDraw> draws;
  while (draws.size() < std::min(most, kDrawsForAPattern * patterns.size())) {
    const Group& pattern = std::ranges::min_element(patterns, {}, use)->second;
    const auto visit = static_cast<size_t>(pattern.use->tries++);
    const bool rewritten = !pattern.rewriting.empty() && random_.chance(kShareOfRewrites);
    const Pool& pool = *random_.pick(rewritten ? pattern.rewriting : pattern.pools);
    if (pool.rewrites && draw_from_root(pool.root, draws)) continue;
    const int64_t generation = random_.between(0, std::ssize(pool.generations) - 1);
    draws.push_back(random_.pick(std::next(pool.generations.begin(), generation)->second));
    draws.back().visit = visit;
    draws.back().seed = random_.bits() % 1'000'000;
    if (pool.rewrites && pattern.use->tries % kDrawsForACloseWatch != 0)
      draws.back().watched = Watched::rewrites;
  }
  return draws;
}

}  // namespace opcliff
