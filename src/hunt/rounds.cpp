#include "hunt/rounds.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "graph/sweep.h"

namespace opcliff {
namespace {

bool runs_alone(const DrawnCase& drawn) {
  return is_symbolic(*drawn.c) || drawn.draw.solo || input_bytes(*drawn.c) >= 1 << 18;
}

/// Where rounds are short, more of them must be open for no job to run out of work. A custom
/// backend's are long, as are a compiler's, and each is to follow up what the last but one has
/// shown.
size_t open_rounds(const Backend& backend) {
  if (backend.custom) return 2;
  if (is_quick(backend)) return 5;
  return backend.exports ? 3 : 2;
}

/// Each lot is about one batch. Those of each kind are spread evenly, so that a hunt which ends in
/// the middle of a round has had its share of them all.
std::vector<std::vector<CaseDraw>> in_lots(const std::vector<CaseDraw>& draws, size_t packed) {
  using Source = CaseDraw::Source;
  std::map<std::tuple<Source, bool, Watched>, std::vector<std::vector<CaseDraw>>> kinds;
  for (const CaseDraw& draw : draws) {
    const bool gives_many = draw.source == Source::fixed_tails || draw.source == Source::parameters;
    const size_t most = draw.solo ? 1 : gives_many ? 2 : packed;
    auto& lots = kinds[{draw.source, draw.solo, draw.watched}];
    if (lots.empty() || lots.back().size() == most) lots.emplace_back();
    lots.back().push_back(draw);
  }
  std::multimap<double, std::vector<CaseDraw>> spread;
  for (auto& [kind, lots] : kinds) {
    for (size_t i = 0; i < lots.size(); ++i)
      spread.emplace(static_cast<double>(i) / static_cast<double>(lots.size()), std::move(lots[i]));
  }
  std::vector<std::vector<CaseDraw>> all;
  for (auto& [place, lot] : spread) all.push_back(std::move(lot));
  return all;
}

}  // namespace

Rounds::Rounds(const Territory& territory, uint64_t seed, const Backend& backend, int jobs)
    : schedule_(schedule_for(territory, seed, backend)),
      frontier_(seed),
      matches_(seed),
      // Any case of a kernel may have to be compiled, and none shares a graph.
      packed_(backend.runs_kernels ? 2 : static_cast<size_t>(std::clamp(backend.pack, 16, 72))),
      matched_(is_quick(backend) ? 512 : 192),
      guided_(is_quick(backend) ? 768 : 96),
      most_giants_(std::max(jobs / 3, 1)),
      window_{open_rounds(backend)} {}

Rounds::Lot* Rounds::take_lot() {
  if (cases_left_ == 0) return nullptr;
  if (std::ranges::all_of(lots_, &Lot::taken)) {
    if (window_.holds_back() || slow_window_.holds_back()) return nullptr;
    open_round();
  }
  const auto lot = std::ranges::find(lots_, false, &Lot::taken);
  lot->taken = true;
  return &*lot;
}

void Rounds::open_round() {
  for (Window* window : {&window_, &slow_window_}) {
    if (window->is_full()) close_oldest(*window);
  }
  std::vector<CaseDraw> guided = matches_.draw(matched_);
  std::vector<CaseDraw> draws = schedule_->next_round(guided.size());
  const size_t exploring = guided_ - std::min(guided.size(), guided_ * 2 / 3);
  std::ranges::move(frontier_.draw(exploring), std::back_inserter(guided));
  std::ranges::move(guided, std::back_inserter(draws));
  Round& round = window_.rounds.emplace_back(Round{frontier_.known()});
  Round& slow_round = slow_window_.rounds.emplace_back(Round{frontier_.known()});
  for (std::vector<CaseDraw>& lot : in_lots(draws, packed_)) {
    lots_.push_back({std::move(lot), &round, &slow_round});
    ++round.work_left;
    ++slow_round.work_left;
  }
}

void Rounds::finish(Lot& lot, std::vector<DrawnCase> made) {
  lot.made = std::move(made);
  // Which cases are the first so many is known only once the earlier lots have been made.
  const bool in_order = cases_left_ != INT64_MAX;
  for (auto each = lots_.begin(); each != lots_.end() && (each->made || !in_order);) {
    if (each->made) queue(*each);
    each = each->made ? lots_.erase(each) : std::next(each);
  }
}

void Rounds::queue(Lot& lot) {
  std::vector<DrawnCase>& made = *lot.made;
  if (cases_left_ != INT64_MAX) {
    made.resize(static_cast<size_t>(std::min<int64_t>(std::ssize(made), cases_left_)));
    cases_left_ -= std::ssize(made);
  }
  const auto add = [&](Batch batch) {
    ++batch.round->work_left;
    batches_.push_back(std::move(batch));
  };
  Batch pack{{}, lot.round};
  for (DrawnCase& drawn : made) {
    if (runs_alone(drawn)) {
      Round* const own = input_bytes(*drawn.c) > kLargeBytes ? lot.slow_round : lot.round;
      const bool giant = is_giant(*drawn.c);
      add({{std::move(drawn)}, own, giant});
      continue;
    }
    pack.drawn_cases.push_back(std::move(drawn));
    if (pack.drawn_cases.size() == packed_) add(std::exchange(pack, {{}, lot.round}));
  }
  if (!pack.drawn_cases.empty()) add(std::move(pack));
  --lot.round->work_left;
  --lot.slow_round->work_left;
}

std::optional<Rounds::Batch> Rounds::take_batch() {
  const auto next = std::ranges::find_if(
      batches_, [&](const Batch& each) { return !each.giant || giants_ < most_giants_; });
  if (next == batches_.end()) return std::nullopt;
  Batch batch = std::move(*next);
  batches_.erase(next);
  giants_ += batch.giant ? 1 : 0;
  return batch;
}

void Rounds::finish(const Batch& batch) {
  --batch.round->work_left;
  giants_ -= batch.giant ? 1 : 0;
}

void Rounds::close_oldest(Window& window) {
  Round& round = window.rounds.front();
  for (const Record& each : round.records) {
    schedule_->record(each.draw, each.verdict, each.sample);
    if (!each.draw.parent || !is_fault(each.verdict)) continue;
    frontier_.note_fault(each.draw);
    matches_.note_fault(each.draw);
  }
  for (const Record& each : round.records) {
    if (each.left_in_floats) schedule_->set_aside(each.draw);
  }
  // They came in the order in which jobs ended.
  std::ranges::sort(round.candidates, {}, [](const Frontier::Candidate& each) {
    return std::pair(each.c->steps.size(), std::string_view(each.c->id));
  });
  frontier_.admit(round.candidates);
  matches_.admit(round.candidates);
  window.rounds.pop_front();
}

void Rounds::close() {
  for (Window* window : {&window_, &slow_window_}) {
    while (!window->rounds.empty()) close_oldest(*window);
  }
}

}  // namespace opcliff
