#include "finding/project.h"

#include <algorithm>

namespace opcliff {

std::vector<Project> suspected_projects(const Finding& finding, bool after_export) {
  std::vector<std::string> stages = {finding.culprit};
  if (finding.culprit.empty()) {
    stages = {"conversion", "optimization", "execution"};
    if (!after_export) stages.insert(stages.begin(), {"export", "decomposition"});
  }
  // A runtime is right to refuse a malformed file, which a laxer one may run.
  const Result& result = finding.result;
  if (finding.culprit == "execution" && result.verdict == Verdict::error &&
      result.stage == Stage::load) {
    stages = {"conversion", "execution"};
  }
  std::vector<Project> projects;
  for (const std::string& stage : stages) {
    const auto owner = finding.backend.projects.find(stage);
    if (owner == finding.backend.projects.end()) return {};
    if (std::ranges::count(projects, owner->second) == 0) projects.push_back(owner->second);
  }
  return projects;
}

}  // namespace opcliff
