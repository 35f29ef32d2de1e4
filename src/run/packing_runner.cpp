#include "run/packing_runner.h"

#include <algorithm>
#include <deque>
#include <thread>

#include "graph/calls.h"
#include "run/confirmation.h"
#include "run/quantising.h"
#include "run/unrolling.h"
#include "space/kernel_space.h"
#include "support/clock.h"
#include "support/interrupt.h"
#include "support/log.h"

namespace opcliff {
namespace {

constexpr int64_t kLargeCaseBytes = int64_t{1} << 28U;

std::vector<PackSettler::Cases> alike_together(const std::deque<Prepared>& all) {
  std::vector<PackSettler::Cases> packs;
  for (const Prepared& prepared : all) {
    const auto alike = std::ranges::find_if(packs, [&](const PackSettler::Cases& pack) {
      return may_share_a_pack(*pack[0]->task.c, *prepared.task.c);
    });
    (alike != packs.end() ? *alike : packs.emplace_back()).push_back(&prepared);
  }
  return packs;
}

bool is_slow_to_trace(const Case& c) {
  return input_bytes(c) > static_cast<int64_t>(Memory::kLarge) || may_be_large(c);
}

}  // namespace

/// Hands out tasks one backend after another, so that few frameworks are in memory at a time.
class PackingRunner::Queue {
 public:
  Queue(PackingRunner& runner, std::span<const Task> tasks, int jobs)
      : runner_(runner), tasks_(tasks), jobs_(static_cast<size_t>(jobs)) {
    const std::scoped_lock lock(runner.records_mutex_);
    for (size_t i = 0; i < tasks.size(); ++i) {
      auto lane = std::ranges::find(lanes_, tasks[i].backend, &Lane::backend);
      if (lane == lanes_.end()) {
        lane = lanes_.insert(lane, {tasks[i].backend, &runner.records_[tasks[i].backend->name]});
      }
      lane->waiting.push_back(i);
    }
  }

  struct Batch {
    std::vector<size_t> tasks;
    PackingRecord* record = nullptr;
  };

  /// Empty once there is nothing left, or a job has failed.
  Batch next() {
    const std::scoped_lock lock(mutex_);
    const auto lane =
        std::ranges::find_if(lanes_, [](const Lane& l) { return !l.waiting.empty(); });
    if (lane == lanes_.end() || failure_) return {};
    const Settings& settings = runner_.executor_.settings();
    size_t size = 1;
    if (settings.pack && settings.repeats == 0) {
      // Near the end, what is left is shared among the jobs.
      const size_t share = std::max<size_t>((lane->waiting.size() + jobs_ - 1) / jobs_, 8);
      size = lane->record->next_size(std::min(share, static_cast<size_t>(lane->backend->pack)));
    }
    Batch batch{{}, lane->record};
    while (batch.tasks.size() < size && !lane->waiting.empty()) {
      const Task& task = tasks_[lane->waiting.front()];
      const bool alone = !task.may_be_packed() || task.baseline != nullptr ||
                         input_bytes(*task.c) >= static_cast<int64_t>(Memory::kLarge);
      batch.tasks.push_back(lane->waiting.front());
      lane->waiting.pop_front();
      if (alone && (batch.tasks.size() == 1 || !task.may_be_packed())) break;
    }
    return batch;
  }

  void fail(std::exception_ptr failure) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = std::move(failure);
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct Lane {
    const Backend* backend;
    PackingRecord* record;
    std::deque<size_t> waiting;
  };
  PackingRunner& runner_;
  std::span<const Task> tasks_;
  size_t jobs_;
  std::vector<Lane> lanes_;
  std::mutex mutex_;
  std::exception_ptr failure_;
};

int PackingRunner::jobs() const {
  return executor_.settings().repeats > 0 ? 1 : executor_.settings().jobs;
}

void PackingRunner::run(std::span<const Task> tasks, const Listener& listener) {
  std::mutex turn;
  Listener in_turn = {[&](size_t task, Result result) {
    const std::scoped_lock lock(turn);
    listener.done(task, std::move(result));
  }};
  if (listener.failing_pack) {
    in_turn.failing_pack = [&](const Case& pack, const Backend& backend, Result result) {
      const std::scoped_lock lock(turn);
      listener.failing_pack(pack, backend, std::move(result));
    };
  }
  Queue queue(*this, tasks, jobs());
  std::vector<std::thread> threads;
  while (threads.size() < std::min(tasks.size(), static_cast<size_t>(jobs()))) {
    threads.emplace_back([&] {
      try {
        work(queue, tasks, in_turn);
      } catch (...) {
        queue.fail(std::current_exception());
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  queue.rethrow();
}

void PackingRunner::run_serially(std::span<const Task> tasks, const Listener& listener) {
  Queue queue(*this, tasks, 1);
  work(queue, tasks, listener);
}

void PackingRunner::work(Queue& queue, std::span<const Task> tasks, const Listener& listener) {
  for (auto batch = queue.next(); !batch.tasks.empty(); batch = queue.next()) {
    std::deque<Prepared> pack;
    for (const size_t index : batch.tasks) {
      throw_if_interrupted();
      if (input_bytes(*tasks[index].c) >= kLargeCaseBytes) {
        listener.done(index, run_large(tasks[index], index));
      } else if (Prepared prepared = prepare(executor_, tasks[index], index);
                 is_packable(prepared)) {
        pack.push_back(std::move(prepared));
      } else {
        listener.done(index, run_unpacked(prepared));
      }
    }
    for (const PackSettler::Cases& cases : alike_together(pack))
      PackSettler(executor_, *batch.record, listener).settle(cases);
  }
}

Result PackingRunner::run_unpacked(const Prepared& prepared) const {
  const Task& task = prepared.task;
  // A large case is too slow to run twice, so it starts where a failure can be believed.
  const bool fresh =
      input_bytes(*task.c) >= kLargeCaseBytes / 8 && executor_.fresh_is_cheap(*task.backend);
  return run_alone(executor_, prepared, fresh || task.isolated || task.mode == Task::Mode::suspect);
}

/// Only a device with memory of its own takes several large cases at once. If the host ran out, the
/// system would end some process of its own choice.
Result PackingRunner::run_large(const Task& task, size_t index) {
  for (bool alone = false;; alone = true) {
    std::optional<MemoryGate::Pass> turn;
    std::optional<MemoryGate::Pass> pass;
    bool shared = false;
    auto began = Clock::now();
    const Prepared prepared = prepare(executor_, task, index, [&](const Footprint& footprint) {
      const auto all = static_cast<double>(executor_.settings().memory_limit);
      if (footprint.device == 0 || executor_.device_memory(*task.backend) == 0)
        turn.emplace(on_the_host_, 1);
      shared = !alone && footprint.host < all;
      pass.emplace(large_cases_, shared ? footprint.host / all : 1);
      began = Clock::now();
    });
    Result result = run_unpacked(prepared);
    log_line("large case {}{}: {} in {:.2f} s", task.c->id, prepared.parts ? ", by parts" : "",
             name(result.verdict), seconds_since(began));
    // What it lacked may have been taken by the others.
    const bool lacked =
        prepared.rejection && !prepared.rejection->overran && result.verdict == Verdict::skipped;
    if (!lacked || !shared) return result;
  }
}

std::optional<Evaluation> PackingRunner::evaluate(const Case& c, const Backend& backend,
                                                  bool values) {
  if (backend.space != nullptr && !backend.space->has(c)) return std::nullopt;
  const EagerJob job{c, backend.python, backend.rules.precision, executor_.budget()};
  // Real tensors are the better judge of validity, and are cheaper than meta tensors when small.
  if (is_giant(c) || (!values && is_slow_to_trace(c))) {
    auto shapes = executor_.trace(job);
    // A kernel's reference may need values. Its space has then vouched for the case.
    if (!shapes && is_giant(c) && backend.space)
      return Evaluation{.steps = {{c.steps[0].name, {}}}};
    if (shapes || is_giant(c) || input_bytes(c) > kLargeCaseBytes) return shapes;
  }
  EagerRun run = evaluate_unrolled(executor_, job, make_inputs(c, seed(), 0), true);
  return run.rejection ? std::nullopt : std::optional(std::move(run.evaluation));
}

std::optional<Evaluation> PackingRunner::trace_within(const Case& c, const Backend& backend,
                                                      double seconds) {
  constexpr int64_t kMostBytes = int64_t{3} << 30U;
  if (backend.space != nullptr && !backend.space->has(c)) return std::nullopt;
  if (is_giant(c) || is_slow_to_trace(c)) return evaluate(c, backend, false);
  EagerJob job{c, backend.python, backend.rules.precision, executor_.budget(seconds)};
  job.budget.memory = std::min(job.budget.memory, kMostBytes);
  EagerRun run = evaluate_unrolled(executor_, job, make_inputs(c, seed(), 0), true);
  return run.rejection ? std::nullopt : std::optional(std::move(run.evaluation));
}

Case PackingRunner::as_run(const Case& c, const Backend& backend) {
  if (!backend.quantises()) return c;
  Task task{std::make_shared<const Case>(with_fixed_numbers_inlined(c, seed())), &backend};
  quantise(executor_, task);
  return *task.c;
}

std::optional<Case> PackingRunner::export_graph(const Case& c, const Backend& backend,
                                                bool decompose) {
  // Its graph would be the reference's, with no kernel in it.
  if (backend.runs_kernels) return std::nullopt;
  return executor_.export_graph({c, backend.python, Dtype::float32, executor_.budget()},
                                make_inputs(c, seed(), 0), decompose);
}

}  // namespace opcliff
