#include "cluster/batches.h"

#include <algorithm>

#include "suite/suite.h"

namespace opcliff {
namespace {

/// Each thread gets about this many batches, so that the threads finish at about the same time.
constexpr size_t kBatchesForAThread = 4;
constexpr size_t kSmallestBatch = 8;
constexpr size_t kLargestBatch = 256;

std::shared_ptr<const Case> case_in(const Json& text) {
  return parse_suite(text.get<std::string>(), "batch.yaml").tests.at(0).sides.at(0);
}

Cluster::Job job_for(std::span<const Task> tasks, std::span<const size_t> batch) {
  const Task& first = tasks[batch[0]];
  Cluster::Job job{{first.backend->name}, {{"do", "run"}, {"backend", first.backend->name}}};
  if (first.baseline != nullptr) {
    job.needs.push_back(first.baseline->name);
    job.request["baseline"] = first.baseline->name;
  }
  for (const size_t index : batch) {
    const Task& task = tasks[index];
    Json entry = {{"task", index}, {"case", suite_text({*task.c})}};
    if (task.baseline_case && task.baseline_case != task.c)
      entry["baseline_case"] = suite_text({*task.baseline_case});
    job.request["tasks"].push_back(std::move(entry));
  }
  return job;
}

}  // namespace

void run_batches(Cluster& cluster, std::span<const Task> tasks, const RemoteListener& listener) {
  std::map<std::pair<const Backend*, const Backend*>, std::vector<size_t>> groups;
  for (size_t i = 0; i < tasks.size(); ++i)
    groups[{tasks[i].backend, tasks[i].baseline}].push_back(i);
  std::vector<Cluster::Job> jobs;
  std::vector<const Backend*> backends;
  for (const auto& [pair, indices] : groups) {
    const size_t threads = cluster.threads(*pair.first);
    const size_t even = (indices.size() + threads - 1) / threads;
    const size_t size =
        std::min(even, std::clamp(even / kBatchesForAThread, kSmallestBatch, kLargestBatch));
    for (size_t first = 0; first < indices.size(); first += size) {
      jobs.push_back(job_for(
          tasks, std::span(indices).subspan(first, std::min(size, indices.size() - first))));
      backends.push_back(pair.first);
    }
  }
  cluster.perform(jobs, [&](size_t job, const Json& event, const Json& environment) {
    Result result = result_from_json(event.at("result"));
    if (event.contains("pack")) {
      listener.failing_pack(*case_in(event["pack"]), *backends[job], std::move(result),
                            environment);
    } else {
      listener.done(event.at("task"), std::move(result), environment);
    }
  });
}

void answer_batch(const Json& request, Runner& runner, const Backend& backend,
                  const Backend* baseline, const std::function<void(const Json&)>& send) {
  std::vector<Task> tasks;
  for (const Json& entry : request.at("tasks")) {
    Task task{.c = case_in(entry.at("case")), .backend = &backend, .baseline = baseline};
    if (baseline != nullptr)
      task.baseline_case =
          entry.contains("baseline_case") ? case_in(entry["baseline_case"]) : task.c;
    tasks.push_back(std::move(task));
  }
  runner.run(tasks,
             {[&](size_t task, const Result& result) {
                send({{"task", request["tasks"][task].at("task")}, {"result", to_json(result)}});
              },
              [&](const Case& pack, const Backend&, const Result& result) {
                send({{"pack", suite_text({pack})}, {"result", to_json(result)}});
              }});
}

}  // namespace opcliff
