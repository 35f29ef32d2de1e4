#pragma once

#include "run/executor.h"
#include "worker/pool.h"

namespace opcliff {

/// Runs cases in the Python workers of a pool.
class WorkerExecutor : public Executor {
 public:
  WorkerExecutor(const Guardian& guardian, const Installation& installation,
                 const Settings& settings)
      : pool_(guardian, installation, settings), settings_(settings) {}

  const Settings& settings() const override { return settings_; }
  bool fresh_is_cheap(const Backend& backend) const override {
    return pool_.fresh_is_cheap(backend);
  }
  double device_memory(const Backend& backend) const override;
  bool keeps_views(const Backend& backend) const override;
  EagerRun evaluate(const EagerJob& job, const Inputs& inputs, bool schemas) const override;
  std::optional<Evaluation> trace(const EagerJob& job) const override;
  std::optional<Case> export_graph(const EagerJob& job, const Inputs& inputs,
                                   bool decompose) const override;
  Quantised quantise(const Job& job) const override;
  Execution execute(const Job& job) const override;
  PartExecution execute_parts(const Job& job, const PartRequest& request) const override;

  WorkerPool& pool() const { return pool_; }

 private:
  mutable std::mutex views_mutex_;
  mutable std::map<std::string, bool> keeps_views_;
  mutable WorkerPool pool_;
  Settings settings_;
};

}  // namespace opcliff
