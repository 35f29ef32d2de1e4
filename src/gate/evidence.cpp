#include "gate/evidence.h"

namespace opcliff {

void BackendEvidence::add(Verdict verdict, bool accepted) {
  compared_ = compared_ || was_compared(verdict);
  (accepted ? accepted_ : open_) = true;
}

std::vector<std::string> backends_without_evidence(
    const Snapshot& run, const std::function<bool(const Result&)>& is_accepted) {
  std::map<std::string, BackendEvidence> by_backend;
  for (const StoredResult& stored : run.results) {
    if (!stored.added_later)
      by_backend[stored.result.backend].add(stored.result.verdict, is_accepted(stored.result));
  }
  // opdiff gives no verdicts, so a backend that ran under it is not held to having any.
  for (const StoredResult& stored : run.results) {
    if (!stored.judged) by_backend.erase(stored.result.backend);
  }
  std::vector<std::string> lacking;
  for (const auto& [backend, evidence] : by_backend) {
    if (evidence.is_lacking()) lacking.push_back(backend);
  }
  return lacking;
}

}  // namespace opcliff
