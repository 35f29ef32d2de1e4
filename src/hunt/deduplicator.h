#pragma once

#include <list>

#include "explain/explainer.h"
#include "finding/sameness.h"

namespace opcliff {

/// One fault, and the cases that have shown it.
struct Bucket {
  /// Names it to the hunt's hooks, and never changes.
  size_t number = 0;
  Fault fault;
  /// The reduced case. Its `cases` counts all the failures in the bucket.
  Failure reduced;
  /// Null once there is nothing more to find out.
  std::shared_ptr<Explainer> explainer;
  /// Failures that joined it before its conditions were known. They are checked again once those
  /// are, as they may be of another fault.
  std::vector<Failure> on_trust;
  /// Failures that joined it with more steps than its fault has. Those steps may be right there,
  /// and a fault of the longer graph the cause.
  std::list<Failure> doubted;
  /// The operators of each such failure that has proved to be its own.
  std::set<std::string> vouched;
  /// Other operators whose failures it has taken in.
  std::set<std::string> also_in;
  /// The user has accepted it, so it must not take in a new fault that only resembles it.
  bool accepted = false;
  /// A job is working on it.
  bool busy = false;

  /// It is a fault that opcliff ships, and so has a rule that says which failures are its own.
  bool is_shipped() const { return !reduced.shipped.empty(); }
};

/// Sorts a hunt's failures into faults, and says which deserves work next. It runs nothing.
class Deduplicator {
 public:
  /// Counts the failure towards a known fault, or keeps it to be explained.
  void add(Failure failure);
  /// The most promising failure that is unlike those being worked on, which it then counts among.
  /// Its `urgency` is at most `most_level`.
  std::optional<Failure> take_failure(int most_level);
  /// The level of a shipped fault that needs no reduction.
  static constexpr int kAtOnce = -1;
  /// Ends the work on a failure. Gives its new bucket, which is busy; or null if `reduced` is
  /// nothing, or a fault that is known.
  Bucket* settle_failure(const Failure& failure, std::optional<Failure> reduced, Fault fault = {});
  /// A fault that an earlier run has found.
  Bucket& add_known(Failure reduced, Fault fault);

  struct Doubt {
    size_t number;
    Fault fault;
    Failure failure;
  };
  /// Takes one of the doubted failures out of its bucket, if any has some.
  std::optional<Doubt> take_doubt();
  /// Puts it back if the fault's own steps fail in it, and else keeps it apart for good.
  void settle_doubt(Doubt doubt, bool fails_in_part);

  enum class Wanted : uint8_t {
    /// Of a new fault, unless it has the lowest urgency.
    conditions,
    /// Whatever completes a finding soonest; of a new fault, and of a shipped one too.
    nearest_new,
    nearest,
    /// Conditions first.
    anything,
  };
  /// The most urgent bucket that has such a thing to find out, which becomes busy.
  Bucket* take_bucket(Wanted wanted);
  /// The share of the findings that have nothing more to find out; 1 if there are none.
  double finished_share(bool with_shipped) const;
  /// Takes in what is now known of the bucket. Gives the numbers of those that it shows to be the
  /// same fault, which are gone.
  std::vector<size_t> revise(Bucket& bucket, Fault fault);
  /// Takes in the other buckets that are cases of it and are not busy, and gives their numbers.
  std::vector<size_t> absorb_findings(Bucket& bucket);

  /// The cases of the known faults that the failure is not, but could be reduced to.
  std::vector<Pattern> regions_to_avoid(const Failure& failure) const;
  /// The failures that no finding accounts for yet. Errors in converting are left out: most
  /// converters have more of those than any hunt has time for.
  std::vector<const Failure*> unexplained() const;

  const std::list<Bucket>& buckets() const { return buckets_; }
  const std::list<Failure>& waiting() const { return waiting_; }

 private:
  bool join(Failure& failure);
  void absorb_waiting(Bucket& bucket);

  std::list<Bucket> buckets_;
  std::list<Failure> waiting_;
  size_t numbers_ = 0;
  /// The family and the result of each failure being worked on.
  std::multimap<std::string, Result> in_hand_;
  /// How many failures of each subject, and of each family, have been followed.
  std::map<std::string, int> followed_;
};

}  // namespace opcliff
