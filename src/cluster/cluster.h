#pragma once

#include "backend/backend.h"
#include "cluster/address.h"
#include "worker/worker.h"

namespace opcliff {

/// A Dask cluster, reached through a Python bridge. Each of its threads runs `opcliff agent`, and
/// Dask decides which gets a job. One thread at a time may use this.
class Cluster {
 public:
  struct Job {
    /// The backends that its worker must have.
    std::vector<std::string> needs;
    /// For the agent. See session/agent.cpp.
    Json request;
    /// Whether its events are delivered as they happen. If so, they come twice when its worker dies
    /// and the job is run again. If not, they come together at its end, exactly once.
    bool streams = false;
  };
  /// `environment` is that of the worker which sent the event.
  using Hearer = std::function<void(size_t job, const Json& event, const Json& environment)>;

  /// `agent_arguments` follow `opcliff agent`. Throws Error.
  Cluster(const Guardian& guardian, const Installation& installation, const ClusterAddress& where,
          int local_workers, const std::vector<std::string>& agent_arguments);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  /// A Backend with only its names, pack size, variants and versions, which is enough to plan a
  /// run. Throws Error if no worker has it.
  Backend resolve(const std::string& name);

  /// Of a backend that has been resolved: its environment on the first worker that has it; how many
  /// jobs can run on it at once; and whether some worker has the other too.
  const Json& environment(const Backend& backend) const {
    return offers_.at(backend.name).environment;
  }
  size_t threads(const Backend& backend) const;
  bool share_a_worker(const Backend& one, const Backend& other) const;

  /// Called with what an agent's WorkerPool::broken_shortcuts gives, after each job.
  std::function<void(const std::string&)> on_broken_shortcuts = [](const std::string&) {};

  /// Throws Error if an agent does, or the workers are gone; and Interrupted.
  void perform(const std::vector<Job>& jobs, const Hearer& hear);

 private:
  struct Offer {
    Json environment;
    /// The threads of each worker that has the backend.
    std::map<std::string, size_t> workers;
  };
  Json ask(const Json& request);

  std::unique_ptr<Worker> bridge_;
  std::map<std::string, Offer> offers_;
};

/// An agent's description of a backend that it has, which Cluster::resolve reads.
Json offer_json(const Backend& backend, const Json& environment);

}  // namespace opcliff
