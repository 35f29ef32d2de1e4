#pragma once

#include "run/packing_runner.h"
#include "selftest/checks.h"
#include "worker/registry.h"
#include "worker/worker_executor.h"

namespace opcliff {

/// Shows that opcliff's safeguards and the backends work on this machine.
class Selftest {
 public:
  Selftest(const Guardian& guardian, const Installation& installation, Registry& registry,
           const WorkerExecutor& workers)
      : guardian_(guardian),
        installation_(installation),
        settings_(workers.settings()),
        registry_(registry),
        pool_(workers.pool()),
        runner_(workers) {}

  /// With no `names`, tries each installed runtime on each of its devices. Calls `done` for each
  /// check, from one thread at a time. Throws Error on an unknown name, and Interrupted.
  void run(const std::vector<std::string>& names, const std::function<void(const Check&)>& done);

  const std::vector<Check>& checks() const { return checks_; }
  bool passed() const;
  /// The checks, their results and the machine, as JSON. Private text has not been removed from it.
  Json record() const;

 private:
  using Work = std::function<void()>;
  std::vector<Work> plan(const std::vector<std::string>& names);
  void try_safeguards(const Backend& drills);
  void try_backend(Backend backend, bool named);
  void add(Check check);

  const Guardian& guardian_;
  const Installation& installation_;
  const Settings& settings_;
  Registry& registry_;
  WorkerPool& pool_;
  PackingRunner runner_;
  Suite cases_;
  std::function<void(const Check&)> done_;
  std::mutex mutex_;
  std::vector<Check> checks_;
  std::map<std::string, std::pair<Backend, Facts>> devices_;
};

/// One backend for each runtime and device: in float32, or in float16 for the Neural Engine.
std::vector<Backend> one_per_device(const std::vector<Backend>& all);

}  // namespace opcliff
