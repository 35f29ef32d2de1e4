#pragma once

#include <set>

#include "store/snapshot.h"
#include "suite/tree.h"

namespace opcliff {

inline constexpr int kKnownFailuresFormat = 1;

/// A hunt runs the case of each known finding under this id, followed by the finding's own.
inline constexpr std::string_view kKnownCasePrefix = "known:";

/// A finding as an entry of a known-failures file, which is enough to run it and to know it again.
/// The finding must have its case.
Json known_entry(const Finding& finding);
/// Throws Error or Json::exception on anything that `known_entry` could not have written.
Finding finding_of_entry(const Json& entry);

/// The failures that a team has accepted: cases by id, and findings by their conditions.
class KnownFailures {
 public:
  /// What an update did, a line each.
  struct Changes {
    std::vector<std::string> added, removed;
  };

  KnownFailures() = default;
  /// Nothing is known if `path` is empty. Throws Error.
  explicit KnownFailures(const fs::path& path);

  /// Whether this case is known to get this verdict on this backend.
  bool expects(const Result& result) const;
  /// Whether it is known to fail in every run, and has come out right.
  bool is_fixed(const Result& result) const;
  bool has(const StoredFinding& stored) const;
  std::vector<Finding> findings_on(const std::string& backend) const;

  /// Adds the snapshot's failures, and removes what it shows to be fixed. Entries that it says
  /// nothing of stay, and so do keys that the team has added to any.
  Changes update(const Snapshot& snapshot, const std::set<Verdict>& failing);
  /// Sorted, with a line for each entry, so that it merges well. Throws Error if the file has
  /// comments, which this would lose.
  std::string text() const;
  bool has_comments() const { return !first_comment_.empty(); }

 private:
  using Key = std::pair<std::string, std::string>;
  void read(const suite::Node& root);
  void update_cases(const Snapshot& snapshot, const std::set<Verdict>& failing, Changes& changes);

  /// By backend, and by a case's or a finding's id.
  std::map<Key, Json> cases_, findings_;
  /// Keys of the team's own, at the top of the file.
  Json others_ = Json::object();
  /// Its place, if the file has one.
  std::string first_comment_;
};

/// Sorts a run's results, as they come, by what is known of them.
class Gate {
 public:
  Gate(const KnownFailures& known, std::set<Verdict> failing)
      : known_(known), failing_(std::move(failing)) {}

  /// Gives true if the result is a known failure.
  bool add(const Result& result);
  bool has_new_failure() const { return new_ > 0; }
  /// How many failures are known and new, and which are fixed. Empty if nothing known was met.
  std::string text() const;
  /// Only which are fixed.
  std::string fixed_text() const;

 private:
  const KnownFailures& known_;
  std::set<Verdict> failing_;
  int64_t new_ = 0, expected_ = 0;
  std::set<std::string> fixed_;
};

}  // namespace opcliff
