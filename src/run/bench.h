#pragma once

#include "run/executor.h"

namespace opcliff {

/// Runs graphs in real workers.
class Bench : public Executor {
 public:
  Bench(WorkerPool& pool, const Settings& settings) : pool_(pool), settings_(settings) {}

  const Settings& settings() const override { return settings_; }
  bool fresh_is_cheap(const Backend& backend) const override {
    return pool_.fresh_is_cheap(backend);
  }
  Prepared prepare(const Task& task, size_t index) const override;
  Execution execute(const Job& job) const override;

 private:
  void size_up(Prepared& prepared) const;
  std::optional<Rejection> add_sample(Prepared& prepared, const Case& values, int sample) const;

  WorkerPool& pool_;
  Settings settings_;
};

}  // namespace opcliff
