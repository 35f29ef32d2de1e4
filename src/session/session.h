#pragma once

#include "cluster/cluster.h"
#include "run/packing_runner.h"
#include "session/options.h"
#include "suite/suite.h"
#include "worker/registry.h"
#include "worker/worker_executor.h"

namespace opcliff {

/// Hears what a command is doing, such as "starting onnx_cpu_fp32".
using Say = std::function<void(const std::string&)>;

/// What a command needs to run cases on this host. Make it before any thread starts.
struct Session {
  Session(const EngineOptions& options, const Settings& chosen);
  explicit Session(const EngineOptions& options = {}) : Session(options, options.settings()) {}

  WorkerPool& pool() const { return workers.pool(); }
  /// See `describe_environment`. Starts the backend, if it has not been started.
  Json environment_of(const Backend& backend) const;

  /// Null without an address. `overrides` is opdiff's, as JSON text. Throws Error.
  std::unique_ptr<Cluster> connect(const ClusterAddress& where, const EngineOptions& options,
                                   const std::string& overrides = "{}") const;

  const Settings settings;
  const Guardian guardian;
  const Installation installation = Installation::find();
  Registry registry;
  const WorkerExecutor workers{guardian, installation, settings};
  PackingRunner runner{workers};
};

/// The file at `name`, or else the built-in suite of that name.
fs::path find_suite(const std::string& name);
/// Loads that, and prints its warnings.
Suite open_suite(const std::string& name, uint64_t seed);

/// Each distinct name of `--backends`, resolved. Throws Error if there is none.
std::vector<Backend> resolve_all(const std::vector<std::string>& names,
                                 const std::function<Backend(const std::string&)>& resolve);

/// The same, each followed by the variants that a hunt tries, such as Core ML with the other table
/// of decompositions.
std::vector<Backend> resolve_with_variants(
    const std::vector<std::string>& names,
    const std::function<Backend(const std::string&)>& resolve);

}  // namespace opcliff
