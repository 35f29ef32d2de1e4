#pragma once

#include <functional>

#include "store/snapshot.h"

namespace opcliff {

/// Whether one backend's results show anything. A gate must not be green only because the backend
/// declined every case.
class BackendEvidence {
 public:
  /// `accepted` says that it is a failure which the gate lets through, such as a known one.
  void add(Verdict verdict, bool accepted);

  /// Nothing was compared, and there is a case that might have been. If every case is an accepted
  /// failure, as for one model that is known to crash, there is none.
  bool is_lacking() const { return !compared_ && (open_ || !accepted_); }

 private:
  bool compared_ = false, accepted_ = false, open_ = false;
};

/// The run's backends whose BackendEvidence is lacking.
std::vector<std::string> backends_without_evidence(
    const Snapshot& run, const std::function<bool(const Result&)>& is_accepted);

}  // namespace opcliff
