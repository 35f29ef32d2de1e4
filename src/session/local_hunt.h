#pragma once

#include "hunt/schedule.h"
#include "session/findings.h"

namespace opcliff {

/// What a hunt on one backend is to do.
struct HuntOrder {
  Territory territory;
  uint64_t seed = 0;
  double seconds = 0;
  int64_t most_cases = INT64_MAX;
  /// The results of the hunt that is being resumed, by their keys; and its findings.
  std::map<std::string, Result> earlier;
  std::map<fs::path, Finding> resumed;
  /// Those of a known-failures file. Each is run once, and none is explained again.
  std::vector<Finding> known;
  /// If set, it hears of each case of the search, from one thread at a time.
  std::function<void(const Case&, const Result&)> on_case;
};

/// Hears what a hunt does, from one thread at a time.
struct HuntObserver {
  std::function<void(const std::string& key, const Result&, const Json& environment)> on_result;
  /// A finding's folder has been written; in place of `former`, if that is not empty.
  std::function<void(const fs::path& folder, const fs::path& former)> on_saved;
  /// That finding has turned out to be the same fault as another, and its folder is gone.
  std::function<void(const fs::path& folder)> on_removed;
  std::function<void(const std::string&)> say;
};

struct HuntOutcome {
  struct Tally {
    int urgency = 2;
    int64_t cases = 0;
    /// Other operators that it was seen through.
    std::set<std::string> also_in;
    /// Its id among the faults that opcliff ships, if it is one of them.
    std::string shipped;
  };
  /// By the name of each finding's folder.
  std::map<std::string, Tally> findings;
  Coverage coverage;
  /// Large cases that ran out of time; and findings that were not finished.
  int64_t too_slow = 0, unfinished = 0;
  /// Failures that there was no time to explain.
  std::vector<Case> unexplained;
  std::set<Verdict> unexplained_verdicts;
  std::string opinfo_problem;
  bool complete = true;
};

/// Hunts on this host, and writes the findings under `root`.
HuntOutcome hunt_here(Session& session, const Backend& backend, const HuntOrder& order,
                      const fs::path& root, const HuntObserver& observer);

}  // namespace opcliff
