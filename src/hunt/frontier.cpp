#include "hunt/frontier.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "catalog/catalog.h"

namespace opcliff {
namespace {

/// Past this, a parent's near misses repeat themselves.
constexpr double kMostUse = 300;
constexpr size_t kDrawsForAParent = 8;
constexpr size_t kRareMarks = 3;

bool is_new(const Mark& mark, size_t steps, const Frontier::Known& known) {
  const auto found = known.find(mark.number);
  return found == known.end() || found->second.fewest_steps > steps;
}

}  // namespace

/// Most marks that one step reaches are of code that only translates it. Code that looks for an
/// operator is matching a pattern.
double Frontier::Parent::use() const {
  if (marks == 0) return HUGE_VAL;
  const double weight = (draw.parent->steps.size() > 1 ? 2 : 1) * (marks > 2 ? 1.5 : 1) *
                        (draw.looked_for.empty() ? 1 : 3);
  return (tries + 1) * (1 + faults / 4.0) / weight;
}

std::vector<Mark> worth_keeping(std::vector<Mark> marks, size_t steps,
                                const Frontier::Known& known) {
  const auto is_kept = [&](const Mark& mark) {
    return mark.rewrites || is_new(mark, steps, known);
  };
  std::erase_if(marks, [&](const Mark& mark) {
    return !is_kept(mark) && known.at(mark.number).fewest_steps < 2;
  });
  const auto others = std::ranges::stable_partition(marks, is_kept);
  std::ranges::stable_sort(others, {},
                           [&](const Mark& mark) { return known.at(mark.number).cases; });
  marks.resize(marks.size() - others.size() + std::min(others.size(), kRareMarks));
  return marks;
}

void Frontier::admit(const std::vector<Candidate>& candidates) {
  if (candidates.empty()) return;
  Known known = *known_;
  for (const Candidate& each : candidates) {
    Parent parent{
        {.subject = each.draw.subject, .source = CaseDraw::Source::near_miss, .parent = each.c}};
    std::set<std::string> operators;
    for (const Mark& mark : each.reached) {
      ++known[mark.number].cases;
      if (!is_new(mark, each.c->steps.size(), known)) continue;
      if (holders_.contains(mark.number)) --parents_[holders_[mark.number]].marks;
      holders_[mark.number] = parents_.size();
      known[mark.number].fewest_steps = each.c->steps.size();
      ++parent.marks;
      operators.insert(mark.operators.begin(), mark.operators.end());
    }
    std::ranges::copy_if(operators, std::back_inserter(parent.draw.looked_for), can_be_chained);
    if (parent.marks > 0) parents_.push_back(std::move(parent));
  }
  known_ = std::make_shared<const Known>(std::move(known));
}

void Frontier::note_fault(const CaseDraw& draw) {
  for (Parent& parent : parents_) parent.faults += parent.draw.parent == draw.parent ? 1 : 0;
}

std::vector<CaseDraw> Frontier::draw(size_t most) {
  std::vector<CaseDraw> draws;
  while (draws.size() < std::min(most, kDrawsForAParent * parents_.size())) {
    Parent& parent = *std::ranges::min_element(parents_, {}, &Parent::use);
    if (parent.use() > kMostUse) break;
    ++parent.tries;
    draws.push_back(parent.draw);
    draws.back().seed = random_.bits() % 1'000'000;
  }
  return draws;
}

}  // namespace opcliff
