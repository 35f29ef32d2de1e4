#include "hunt/piece_schedule.h"

#include <algorithm>

namespace opcliff {
namespace {

/// At a model's real sizes most cases run alone, so a round is short.
constexpr size_t kPiecesInARound = 48;

CaseDraw::Source variation(Random& random) {
  if (random.chance(0.05)) return CaseDraw::Source::symbolic;
  return random.chance(0.5) ? CaseDraw::Source::resized : CaseDraw::Source::near_miss;
}

}  // namespace

PieceSchedule::PieceSchedule(const Territory& territory, uint64_t seed) : random_(seed) {
  for (const size_t place : territory.places())
    entries_.push_back({place, territory.pieces[place].id});
}

std::vector<CaseDraw> PieceSchedule::next_round(size_t /*matched*/) {
  std::vector<CaseDraw> round;
  const bool all_spent = std::ranges::all_of(entries_, &Entry::spent);
  while (round.size() < kPiecesInARound) {
    const bool opening = opened_ < entries_.size();
    const Entry& entry = entries_[opening ? opened_++ : turn_++ % entries_.size()];
    if (entry.spent && !all_spent) continue;
    round.push_back({entry.place, 0, random_.bits() % 1'000'000,
                     opening ? CaseDraw::Source::plain : variation(random_)});
  }
  return round;
}

PieceSchedule::Entry& PieceSchedule::entry_of(const CaseDraw& draw) {
  return *std::ranges::lower_bound(entries_, draw.subject, {}, &Entry::place);
}

void PieceSchedule::record(const CaseDraw& draw, Verdict verdict, int /*sample*/) {
  Entry& entry = entry_of(draw);
  const bool compared = is_right(verdict) || verdict == Verdict::wrong ||
                        verdict == Verdict::crash || verdict == Verdict::hang;
  entry.tried = true;
  entry.compared = entry.compared || compared;
  if (verdict != Verdict::skipped && verdict != Verdict::inconclusive) ++counts_[draw.source];
  if (draw.source == CaseDraw::Source::plain && !is_right(verdict)) entry.spent = true;
}

void PieceSchedule::set_aside(const CaseDraw& draw) {
  if (draw.source == CaseDraw::Source::plain) entry_of(draw).spent = true;
}

Coverage PieceSchedule::coverage() const {
  auto counts = counts_;
  Coverage coverage{.subjects = std::ssize(entries_),
                    .subjects_tried = std::ranges::count_if(entries_, &Entry::tried),
                    .symbolic_cases = counts[CaseDraw::Source::symbolic],
                    .near_misses = counts[CaseDraw::Source::near_miss],
                    .resized_cases = counts[CaseDraw::Source::resized]};
  for (const Entry& entry : entries_) {
    if (entry.tried && !entry.compared) coverage.unsupported.push_back(entry.id);
  }
  return coverage;
}

}  // namespace opcliff
