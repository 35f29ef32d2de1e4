#pragma once

#include <array>
#include <map>

#include "catalog/catalog.h"
#include "result/verdict.h"
#include "support/random.h"

namespace opcliff {

/// What one generated case is made from.
struct CaseDraw {
  enum class Source : uint8_t {
    catalog,
    symbolic,   ///< A case of the catalogue, with one of its axes made symbolic.
    near_miss,  ///< A chain of the catalogue, changed a little. See hunt/mutation.h.
    opinfo,     ///< `subject` is then a count of such draws, and there is no edge.
  };
  size_t subject = 0, edge = 0;
  uint64_t seed = 0;
  Source source = Source::catalog;
  /// Whether other values should go through the same conversion.
  bool revalue = false;
};

struct Coverage {
  int64_t subjects = 0, subjects_tried = 0;
  /// Pairs of a subject and an edge.
  int64_t pairs = 0, pairs_tried = 0;
  int64_t symbolic_cases = 0, opinfo_cases = 0, near_misses = 0;
  /// Subjects on which the backend has compared nothing, in several tries.
  std::vector<std::string> unsupported;
  /// Edges at which no case has been run.
  std::vector<std::string> edges_left;

  /// Takes in that of other subjects.
  void add_shard(const Coverage& other);
};

/// Which operators a hunt is about.
struct Territory {
  /// Globs on operators and subjects' names; none means all.
  std::vector<std::string> patterns;
  /// A shard gets every `shards`-th subject.
  size_t shard = 0, shards = 1;
  /// With gradients, only cases that have some are run.
  Demands demands;

  /// "aten::sum" and "sum" mean each of its overloads.
  bool has(const std::string& name) const;
  /// How many subjects of the catalogue are in this shard.
  size_t size() const;
  /// Throws Error if a pattern matches nothing in the catalogue.
  void check() const;
};

/// Decides which cases a hunt runs. The sequence depends on the seed and on the verdicts so far,
/// never on time or on the number of jobs.
///
/// A subject is an operator, a layer or a chain, and an edge is a way to stress it, such as
/// "size/above_2^16". Small, medium, large and giant cases each have a lane, with a fixed share of
/// every round. In a lane, subjects take turns in proportion to a weight. A subject's turn goes to
/// an edge that it has not met, and most likely to one at which other subjects have failed.
class Schedule {
 public:
  /// An `accelerator` runs a giant case in seconds, so it gets many more of them.
  Schedule(Territory territory, uint64_t seed, bool accelerator = false);

  std::vector<CaseDraw> next_round();
  /// `sample` is the result's. Tallies do not depend on the order of calls.
  void record(const CaseDraw& draw, Verdict verdict, int sample = 0);
  /// The backend has no use for the draw's subject, unless it has compared a case of it already.
  void set_aside(const CaseDraw& draw);

  const Territory& territory() const { return territory_; }
  Coverage coverage() const;

 private:
  enum Lane : uint8_t { kSmall, kMedium, kLarge, kGiant, kLanes };
  struct Tally {
    int tries = 0, compared = 0, faults = 0, fell_back = 0;
    bool set_aside = false;
    void add(Verdict verdict);
    /// The share of cases that the backend takes, shrunk towards all of them. The kernels that it
    /// falls back to ship with it, but are not what was asked for, so they count half.
    double support() const { return (compared + faults + fell_back / 2.0 + 1) / (tries + 1.0); }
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
  };

  void set_priors();
  double weight(const Entry& entry, Lane lane) const;
  size_t choose_edge(const Entry& entry, Lane lane);
  void draw_from(Lane lane, int count, std::vector<CaseDraw>& round);
  void draw_structures(std::vector<CaseDraw>& round);

  Territory territory_;
  Random random_;
  bool accelerator_;
  /// Rounds since every subject had its first case.
  int rounds_ = 0;
  size_t opinfo_draws_ = 0;
  int64_t symbolic_cases_ = 0, opinfo_cases_ = 0, near_misses_ = 0;
  std::vector<Entry> entries_;
  std::map<size_t, size_t> entry_of_;
  std::map<std::string, Tally> families_;
  std::vector<Tally> by_edge_;
  std::map<std::pair<std::string, size_t>, int> family_draws_;
};

}  // namespace opcliff
