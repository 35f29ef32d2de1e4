#pragma once

#include "run/memory_gate.h"
#include "run/packing.h"

namespace opcliff {

/// Runs tasks on an executor, in packs where it can, with a thread for each job.
class PackingRunner : public Runner {
 public:
  explicit PackingRunner(const Executor& executor) : executor_(executor) {}

  void run(std::span<const Task> tasks, const Listener& listener) override;
  void run_serially(std::span<const Task> tasks, const Listener& listener) override;
  std::optional<Evaluation> evaluate(const Case& c, const Backend& backend, bool values) override;
  std::optional<Evaluation> trace_within(const Case& c, const Backend& backend,
                                         double seconds) override;
  std::optional<Case> export_graph(const Case& c, const Backend& backend, bool decompose) override;
  Case as_run(const Case& c, const Backend& backend) override;
  int jobs() const override;
  uint64_t seed() const override { return executor_.settings().seed; }
  double time_limit() const override { return executor_.budget().seconds; }

 private:
  class Queue;
  void work(Queue& queue, std::span<const Task> tasks, const Listener& listener);
  Result run_large(const Task& task, size_t index);
  Result run_unpacked(const Prepared& prepared) const;

  const Executor& executor_;
  std::mutex records_mutex_;
  std::map<std::string, PackingRecord> records_;
  /// Those of backends without a memory of their own pass both, the second first.
  MemoryGate large_cases_, on_the_host_;
};

}  // namespace opcliff
