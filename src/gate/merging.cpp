#include "gate/merging.h"

#include <algorithm>

#include "gate/likeness.h"

namespace opcliff {

std::pair<std::string, std::string> add_distinct(std::vector<StoredFinding>& findings,
                                                 StoredFinding finding) {
  const auto depth = [](const StoredFinding& each) {
    return std::pair(each.facts.value("complete", true), each.facts.at("conditions").size());
  };
  const auto same = std::ranges::find_if(findings, [&](const StoredFinding& other) {
    return other.name == finding.name ||
           (other.facts.at("backend") == finding.facts.at("backend") &&
            is_same_finding(other.facts, finding.facts));
  });
  if (same == findings.end()) {
    return {findings.emplace_back(std::move(finding)).name, ""};
  }
  if (depth(finding) > depth(*same)) std::swap(*same, finding);
  return {same->name, finding.name};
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
