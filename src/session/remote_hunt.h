#pragma once

#include "session/local_hunt.h"

// Both ends of a hunt on a cluster. Each thread there hunts on one shard of the operators.
namespace opcliff {

/// One order for each backend, whose `seconds` are the whole budget: backends share it only as far
/// as they share workers. Findings are written under `root`, one for each distinct fault.
std::vector<HuntOutcome> hunt_on_cluster(Cluster& cluster, const std::vector<Backend>& backends,
                                         const std::vector<HuntOrder>& orders, const fs::path& root,
                                         const HuntObserver& observer);

/// Hunts on one shard, on this host.
void answer_hunt(const Json& request, Session& session, const Backend& backend,
                 const std::function<void(const Json&)>& send);

}  // namespace opcliff
