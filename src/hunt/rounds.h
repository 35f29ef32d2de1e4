#pragma once

#include <deque>
#include <list>

#include "hunt/case_generator.h"
#include "hunt/frontier.h"
#include "hunt/matches.h"

namespace opcliff {

/// Hands out the work of a hunt's search: lots of draws to make cases of, and batches of those to
/// run. The schedule hears of a round's verdicts a fixed number of rounds later, so what it draws
/// never depends on time. One thread at a time may use it.
class Rounds {
 public:
  struct Record {
    CaseDraw draw;
    Verdict verdict = Verdict::inconclusive;
    int sample = 0;
    bool left_in_floats = false;
  };
  struct Round {
    /// What the frontier knew when the round was drawn.
    std::shared_ptr<const Frontier::Known> known;
    std::vector<Record> records;
    std::vector<Frontier::Candidate> candidates;
    /// Its lots and batches.
    size_t work_left = 0;
  };
  struct Lot {
    std::vector<CaseDraw> draws;
    Round *round = nullptr, *slow_round = nullptr;
    bool taken = false;
    std::optional<std::vector<DrawnCase>> made;
  };
  struct Batch {
    std::vector<DrawnCase> drawn_cases;
    Round* round = nullptr;
    bool giant = false;
  };

  Rounds(const Territory& territory, uint64_t seed, const Backend& backend, int jobs);

  /// The search ends after the first so many cases of the sequence.
  void limit_to(int64_t cases) { cases_left_ = cases; }

  /// Null if there is none until some work under way has ended.
  Lot* take_lot();
  void finish(Lot& lot, std::vector<DrawnCase> made);
  std::optional<Batch> take_batch();
  void finish(const Batch& batch);

  /// Tells the schedule all that it has not heard, at the end of a hunt.
  void close();
  Coverage coverage() const { return schedule_->coverage(); }

 private:
  /// Oldest first.
  struct Window {
    size_t most;
    std::deque<Round> rounds;

    bool is_full() const { return rounds.size() == most; }
    bool holds_back() const { return is_full() && rounds.front().work_left > 0; }
  };

  void open_round();
  void close_oldest(Window& window);
  void queue(Lot& lot);

  const std::unique_ptr<Schedule> schedule_;
  Frontier frontier_;
  Matches matches_;
  const size_t packed_, matched_, guided_;
  /// The others go on searching, and do not all wait for the device's memory.
  const int most_giants_;
  /// A large case can outlast many rounds of small ones, and no job should wait for its verdict.
  Window window_, slow_window_{24};
  std::list<Lot> lots_;
  std::deque<Batch> batches_;
  int64_t cases_left_ = INT64_MAX;
  int giants_ = 0;
};

/// Input past which a case takes about a second or more.
inline constexpr int64_t kLargeBytes = 1 << 23;

}  // namespace opcliff
