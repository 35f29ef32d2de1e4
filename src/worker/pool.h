#pragma once

#include <functional>
#include <mutex>
#include <span>

#include "backend/backend.h"
#include "backend/settings.h"
#include "process/guardian.h"
#include "process/installation.h"
#include "run/executor.h"
#include "run/memory_gate.h"
#include "worker/errors.h"

namespace opcliff {

class Worker;
struct Reply;

/// Keeps warm workers. Safe from any thread.
///
/// With StartMethod::fork, workers are forked from fork servers: one for each Python, which has
/// imported torch, and forked from that one for each runtime, which has also converted a model.
/// With StartMethod::spawn, each worker does the imports and the conversion itself.
class WorkerPool {
 public:
  /// A worker on loan. It goes back to the pool unless it has died or has had `most_uses` cases.
  class Lease {
   public:
    Lease(WorkerPool& pool, std::string key, int most_uses, std::unique_ptr<Worker> worker);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    Worker* operator->() const { return worker_.get(); }

   private:
    WorkerPool& pool_;
    std::string key_;
    int most_uses_;
    std::unique_ptr<Worker> worker_;
  };

  WorkerPool(const Guardian& guardian, Installation installation, const Settings& settings);
  ~WorkerPool();

  /// A worker for the backend, or for the reference in the backend's Python. A `fresh` one has
  /// never run a case. Throws Error if none can be started.
  Lease backend_worker(const Backend& backend, bool fresh);
  Lease reference_worker(const std::string& python, bool fresh);
  /// A worker for the reference that has already loaded torch.export, which takes seconds.
  Lease exporting_worker(const std::string& python, bool fresh);

  /// Starts a worker for each job, side by side: for the backend, or with null for the reference.
  void start_all(const std::string& python, const Backend* backend);

  /// What the backend says of its device. Starts a worker if none has been started yet.
  Facts device_of(const Backend& backend);

  /// Like `device_of` for backends of one runtime, but in a worker that is not warmed up and is
  /// then discarded. Sets the `problem` of each that cannot run, and skips those that have one.
  std::vector<Facts> probe(std::span<Backend> backends);

  /// How the backend's shortcuts through private APIs failed, at a warm-up or on a case so far, so
  /// that its workers took the public ones. Empty if they have not, or are switched off.
  std::string broken_shortcuts(const Backend& backend);
  /// Called from any thread when a backend's shortcuts are first found broken, with how they
  /// failed.
  std::function<void(const std::string&)> on_broken_shortcuts = [](const std::string&) {};

  OwnErrors own_errors;
  /// For the memory of an accelerator.
  MemoryGate device_gate;

  /// Whether a fresh worker for the backend takes only a moment.
  bool fresh_is_cheap(const Backend& backend) const;

 private:
  /// What a worker is for: the reference, if there is no backend.
  struct Role {
    std::string python;
    const Backend* backend = nullptr;
    bool exports = false;
    std::string key() const;
    std::string name() const { return backend != nullptr ? backend->name : "eager PyTorch"; }
    Json request(const char* what) const;
  };
  struct Server {
    std::mutex mutex;
    std::unique_ptr<Worker> worker;
  };

  Lease take(const Role& role, bool fresh);
  Reply start(const Role& role, Worker& worker, const Budget& budget) const;
  void note_shortcuts(const std::string& key, const Worker& worker);
  void put_back(const std::string& key, std::unique_ptr<Worker> worker);
  std::unique_ptr<Worker> fork_from_server(const Role& role);
  std::unique_ptr<Worker> begin_spawn(const Role& role);
  std::unique_ptr<Worker> spawn(const Role& role, bool keep_spare);
  static Json expect(const Role& role, const Reply& reply);

  const Guardian& guardian_;
  Installation installation_;
  Settings settings_;
  std::mutex mutex_;
  std::map<std::string, Server> servers_;
  /// Least recently used first.
  std::vector<std::pair<std::string, std::unique_ptr<Worker>>> idle_;
  /// Spawned, and still warming up.
  std::map<std::string, std::unique_ptr<Worker>> spares_;
  std::map<std::string, Facts> devices_;
  std::map<std::string, std::string> broken_shortcuts_;
};

}  // namespace opcliff
