#pragma once

#include "cluster/cluster.h"
#include "run/runner.h"

// Both ends of running tasks on a cluster.
namespace opcliff {

/// Like Listener, with the environment of the worker that gave each result.
struct RemoteListener {
  std::function<void(size_t task, Result, const Json& environment)> done;
  std::function<void(const Case&, const Backend&, Result, const Json& environment)> failing_pack;
};

/// Gives each task exactly one result. Throws Error and Interrupted.
void run_batches(Cluster& cluster, std::span<const Task> tasks, const RemoteListener& listener);

/// Runs one batch on this host. `baseline` is the request's baseline backend, or null if it has
/// none.
void answer_batch(const Json& request, Runner& runner, const Backend& backend,
                  const Backend* baseline, const std::function<void(const Json&)>& send);

}  // namespace opcliff
