#pragma once

#include <memory>

#include "backend/backend.h"
#include "hunt/territory.h"
#include "result/mark.h"
#include "result/verdict.h"
#include "support/random.h"

namespace opcliff {

/// What one generated case is made from.
struct CaseDraw {
  enum class Source : uint8_t {
    plain,        ///< A case of the catalogue, or a piece of a model.
    symbolic,     ///< Such a case, with one of its axes made symbolic.
    near_miss,    ///< A chain or a piece, changed a little. See hunt/mutation.h.
    resized,      ///< A piece, at a size near its own.
    swept,        ///< A subject at dozens of sizes, through one conversion.
    fixed_tails,  ///< A subject at every length of a vector's tail, with a case for each.
    parameters,   ///< A subject with each other value of its parameters. See hunt/parameters.h.
    opinfo,       ///< `subject` is then a count of such draws, and there is no edge.
    kernel,       ///< The case is `ready`. See hunt/kernel_schedule.h.
  };
  size_t subject = 0, edge = 0;
  uint64_t seed = 0;
  Source source = Source::plain;
  /// Whether other values should go through the same conversion.
  bool revalue = false;
  /// How often the subject has had such a draw before, or the matched pattern any draw.
  size_t visit = 0;
  /// Its case will not share a graph.
  bool solo = false;
  /// For a near miss: the case to change, in place of a new one of the subject.
  std::shared_ptr<const Case> parent;
  /// The operators that the backend looked for in the parent. See Mark.
  std::vector<std::string> looked_for;
  /// The mark that the parent was kept for, if hunt/matches.h has drawn it.
  std::optional<uint32_t> matched;
  Watched watched = Watched::all;
  /// Which of all the parent's changes it gets, where those are taken in order.
  std::optional<size_t> in_turn;
  /// Or near misses of the parent, whose changes it gets together.
  std::vector<std::shared_ptr<const Case>> crossed;
  std::shared_ptr<const Case> ready;
};

struct Coverage {
  int64_t subjects = 0, subjects_tried = 0;
  /// Pairs of a subject and an edge.
  int64_t pairs = 0, pairs_tried = 0;
  int64_t symbolic_cases = 0, opinfo_cases = 0, near_misses = 0, resized_cases = 0;
  /// Subjects that have been compared at lengths of tail; and cases of other parameters.
  int64_t subjects_at_tails = 0, parameter_cases = 0;
  /// Subjects on which the backend has compared nothing, in several tries.
  std::vector<std::string> unsupported;
  /// Edges at which no case has been run.
  std::vector<std::string> edges_left;

  /// Takes in that of other subjects.
  void add_shard(const Coverage& other);
};

/// Decides which cases a hunt runs. The sequence depends on the seed and on the results so far,
/// never on time or on the number of jobs.
class Schedule {
 public:
  virtual ~Schedule() = default;

  /// The round also has so many near misses of patterns that the backend is known to match.
  virtual std::vector<CaseDraw> next_round(size_t matched) = 0;
  /// `sample` is the result's. Tallies do not depend on the order of calls.
  virtual void record(const CaseDraw& draw, Verdict verdict, int sample) = 0;
  /// The backend has no use for the draw's subject, unless it has compared a case of it already.
  virtual void set_aside(const CaseDraw& draw) = 0;
  virtual Coverage coverage() const = 0;
};

/// It is eager PyTorch or the user's own function, so a case mostly costs little more than its run.
bool is_quick(const Backend& backend);

/// The ordinary one; equal axes, on which mistaking one for another raises no error; or settings
/// off their defaults, which a rewrite may forget.
size_t edge_for_a_near_miss(const Subject& subject, Random& random);

/// Throws Error if the territory has no subject.
std::unique_ptr<Schedule> schedule_for(const Territory& territory, uint64_t seed,
                                       const Backend& backend);

}  // namespace opcliff
