#include "gate/merging.h"

#include <algorithm>

#include "finding/sameness.h"

namespace opcliff {

std::pair<std::string, std::string> add_distinct(std::vector<StoredFinding>& findings,
                                                 StoredFinding stored) {
  const auto depth = [](const Finding& each) {
    return std::pair(each.depth, each.conditions.size());
  };
  const Finding& finding = stored.finding;
  const auto is_it = [&](const Finding& other) {
    return other.id == finding.id || (other.backend.name == finding.backend.name &&
                                      sameness(other, finding) >= Sameness::akin);
  };
  const auto same = std::ranges::find_if(findings, is_it, &StoredFinding::finding);
  if (same == findings.end()) return {findings.emplace_back(std::move(stored)).finding.id, ""};
  if (depth(finding) > depth(same->finding)) std::swap(*same, stored);
  return {same->finding.id, stored.finding.id};
}

Snapshot merge_snapshots(std::vector<Snapshot> parts) {
  Snapshot whole;
  std::map<std::string, size_t> by_key;
  for (Snapshot& part : parts) {
    whole.runs.insert(whole.runs.end(), part.runs.begin(), part.runs.end());
    std::vector<int64_t> places;
    for (const Json& environment : part.environments) places.push_back(whole.place_of(environment));
    for (StoredResult& stored : part.results) {
      stored.environment = places.at(static_cast<size_t>(stored.environment));
      const auto [known, is_new] = by_key.try_emplace(stored.key, whole.results.size());
      if (is_new) {
        whole.results.push_back(std::move(stored));
      } else if (StoredResult& kept = whole.results[known->second];
                 stored.result.verdict < kept.result.verdict) {
        kept = std::move(stored);
      }
    }
    for (StoredFinding& finding : part.findings) add_distinct(whole.findings, std::move(finding));
    whole.cut_short = whole.cut_short || part.cut_short;
    for (const std::string& note : part.notes) whole.notes.push_back(part.source + ": " + note);
  }
  std::ranges::stable_sort(whole.results, {}, &StoredResult::position);
  return whole;
}

}  // namespace opcliff
