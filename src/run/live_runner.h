#pragma once

#include "run/bench.h"
#include "run/packing.h"

namespace opcliff {

/// Runs tasks on real backends. Each job is a thread that owns the workers it is using.
class LiveRunner : public Runner {
 public:
  LiveRunner(const Guardian& guardian, const Installation& installation, const Settings& settings);

  void run(std::span<const Task> tasks, const Listener& listener) override;
  void run_serially(std::span<const Task> tasks, const Listener& listener) override;
  std::optional<Evaluation> evaluate(const Case& c, const Backend& backend, bool values) override;
  std::optional<Case> export_graph(const Case& c, const Backend& backend, bool decompose) override;
  int jobs() const override;
  uint64_t seed() const override { return bench_.settings().seed; }

  WorkerPool& pool() { return pool_; }

 private:
  class Queue;
  void work(Queue& queue, std::span<const Task> tasks, const Listener& listener);

  WorkerPool pool_;
  Bench bench_;
  std::mutex records_mutex_;
  std::map<std::string, PackingRecord> records_;
  /// Held while a case that takes a good part of the machine's memory runs.
  std::mutex large_case_;
};

}  // namespace opcliff
