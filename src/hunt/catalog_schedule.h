#pragma once

#include <array>
#include <map>

#include "hunt/schedule.h"
#include "support/random.h"

namespace opcliff {

/// A subject is an operator, a layer or a chain, and an edge is a way to stress it, such as
/// "size/above_2^16". Small, medium, large and giant cases each have a lane, with a fixed share of
/// every round. In a lane, subjects take turns in proportion to a weight. A subject's turn goes to
/// an edge that it has not met, and most likely to one at which other subjects have failed.
class CatalogSchedule final : public Schedule {
 public:
  CatalogSchedule(const Territory& territory, uint64_t seed, const Backend& backend = {});

  std::vector<CaseDraw> next_round(size_t matched) override;
  void record(const CaseDraw& draw, Verdict verdict, int sample) override;
  void set_aside(const CaseDraw& draw) override;
  Coverage coverage() const override;

 private:
  enum Lane : uint8_t { kSmall, kMedium, kLarge, kGiant, kLanes };
  struct Tally {
    int tries = 0, compared = 0, faults = 0, fell_back = 0;
    bool set_aside = false;
    void add(Verdict verdict);
    /// The share of cases that the backend takes, shrunk towards all of them. The kernels that it
    /// falls back to ship with it, but are not what was asked for, so they count half.
    double support() const { return (compared + faults + fell_back / 2.0 + 1) / (tries + 1.0); }
    bool only_fails() const { return faults > 0 && compared == 0; }
    bool is_hopeless() const {
      return (tries >= 3 || set_aside) && compared + faults + fell_back == 0;
    }
  };
  struct Entry {
    size_t subject;
    /// For each lane: its edges, its share before any verdict, and when its next turn is.
    std::array<std::vector<size_t>, kLanes> edges;
    std::array<double, kLanes> prior, turn;
    std::map<size_t, int> drawn;
    std::map<size_t, Tally> by_edge;
    Tally tally;
    /// It has failed on NaN, infinities or the like, so its later cases leave those values out.
    bool fails_revalued = false;
    bool met_tails = false;
    size_t near_misses = 0;
  };

  bool has_cheap_giants() const { return accelerator_ && quick_; }
  void set_priors();
  double weight(const Entry& entry, Lane lane) const;
  size_t choose_edge(const Entry& entry, Lane lane);
  void draw_from(Lane lane, int count, std::vector<CaseDraw>& round);
  CaseDraw draw_for(Entry& entry, Lane lane);
  /// Gives how many it has drawn.
  int open_patterns(int most, std::vector<CaseDraw>& round);
  void draw_structures(int near_misses, std::vector<CaseDraw>& round);
  void draw_symbolic(std::vector<CaseDraw>& round);
  void draw_plain_edges(std::vector<CaseDraw>& round);
  /// Nothing for a subject that dozens of cases would tell nothing new of.
  std::optional<CaseDraw> walk_on(size_t& walked, CaseDraw::Source source);

  Random random_;
  bool accelerator_, quick_;
  size_t swept_subjects_;
  int near_misses_of_a_round_, tangles_of_a_round_;
  /// All the rounds, and those since every subject had its first case.
  int rounds_ = 0, later_rounds_ = 0;
  size_t opinfo_draws_ = 0;
  int64_t symbolic_cases_ = 0, opinfo_cases_ = 0, near_misses_ = 0, parameter_cases_ = 0;
  std::vector<Entry> entries_;
  std::map<size_t, size_t> entry_of_;
  /// The entries in the order in which they get tails and parameters, and how many have had them
  /// at fixed sizes and in a sweep.
  std::vector<size_t> walk_;
  size_t walked_ = 0, swept_ = 0;
  Tally sweeps_;
  std::map<std::string, Tally> families_;
  std::vector<Tally> by_edge_;
  std::map<std::pair<std::string, size_t>, int> family_draws_;
};

}  // namespace opcliff
