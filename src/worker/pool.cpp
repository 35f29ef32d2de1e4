#include "worker/pool.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <future>
#include <latch>

#include "support/error.h"
#include "support/log.h"
#include "worker/worker.h"

namespace opcliff {
namespace {

/// Frameworks leak memory, so a backend's worker is replaced after this many cases.
constexpr int kMostUses = 200;
/// Eager PyTorch and a kernel keep nothing of a case, and take seconds to load a device's kernels
/// again.
constexpr int kMostEagerUses = 20'000;
constexpr double kProbeSeconds = 120;

}  // namespace

WorkerPool::Lease::Lease(WorkerPool& pool, std::string key, int most_uses,
                         std::unique_ptr<Worker> worker)
    : pool_(pool), key_(std::move(key)), most_uses_(most_uses), worker_(std::move(worker)) {}

WorkerPool::Lease::~Lease() {
  pool_.note_shortcuts(key_, *worker_);
  if (worker_->usable() && !worker_->spent && worker_->uses < most_uses_)
    pool_.put_back(key_, std::move(worker_));
}

std::string WorkerPool::Role::key() const {
  if (backend != nullptr) return python + dump(to_wire(*backend));
  return exports ? python + " exporting" : python;
}

Json WorkerPool::Role::request(const char* what) const {
  Json request = {{"do", what}};
  if (backend != nullptr) request["backend"] = to_wire(*backend);
  if (exports) request["exports"] = true;
  return request;
}

WorkerPool::WorkerPool(const Guardian& guardian, Installation installation,
                       const Settings& settings)
    : guardian_(guardian), installation_(std::move(installation)), settings_(settings) {}

WorkerPool::~WorkerPool() = default;

WorkerPool::Lease WorkerPool::backend_worker(const Backend& backend, bool fresh) {
  return take({backend.python, &backend}, fresh);
}

WorkerPool::Lease WorkerPool::reference_worker(const std::string& python, bool fresh) {
  return take({python}, fresh);
}

WorkerPool::Lease WorkerPool::exporting_worker(const std::string& python, bool fresh) {
  // Without a server to fork from, one more worker would cost more than it saves.
  return take({.python = python, .exports = settings_.start_method == StartMethod::fork}, fresh);
}

void WorkerPool::start_all(const std::string& python, const Backend* backend) {
  // All are held until the last has started, or a job would take another's idle worker.
  std::latch started(settings_.jobs);
  const auto start_one = [&] {
    try {
      const Lease lease = take({python, backend}, false);
      started.arrive_and_wait();
    } catch (...) {
      started.count_down();
      throw;
    }
  };
  std::vector<std::future<void>> starting;
  while (std::ssize(starting) < settings_.jobs)
    starting.push_back(std::async(std::launch::async, start_one));
  for (auto& each : starting) each.get();
}

Facts WorkerPool::device_of(const Backend& backend) {
  const Role role{backend.python, &backend};
  std::unique_lock lock(mutex_);
  if (!devices_.contains(role.key())) {
    lock.unlock();
    take(role, false);
    lock.lock();
  }
  return devices_.at(role.key());
}

std::string WorkerPool::broken_shortcuts(const Backend& backend) {
  const std::scoped_lock lock(mutex_);
  const auto found = broken_shortcuts_.find(Role{backend.python, &backend}.key());
  return found == broken_shortcuts_.end() ? "" : found->second;
}

void WorkerPool::note_shortcuts(const std::string& key, const Worker& worker) {
  if (worker.broken_shortcuts.empty()) return;
  const std::scoped_lock lock(mutex_);
  if (broken_shortcuts_.emplace(key, worker.broken_shortcuts).second)
    on_broken_shortcuts(worker.broken_shortcuts);
}

std::vector<Facts> WorkerPool::probe(std::span<Backend> backends) {
  std::vector<Facts> devices(backends.size());
  std::unique_ptr<Worker> worker;
  for (size_t i = 0; i < backends.size(); ++i) {
    Backend& backend = backends[i];
    if (!backend.problem.empty()) continue;
    if (!worker || !worker->usable()) {
      worker = settings_.start_method == StartMethod::fork
                   ? fork_from_server({backend.python})
                   : Worker::spawn(guardian_, installation_, backend.python);
    }
    const Reply reply = start({backend.python, &backend}, *worker, {kProbeSeconds});
    if (reply.failure) {
      backend.problem = start_up_problem(*reply.failure);
      backend.broken = reply.error_kind != "unavailable";
    } else {
      reply.body.at("device").get_to(devices[i]);
    }
  }
  return devices;
}

Reply WorkerPool::start(const Role& role, Worker& worker, const Budget& budget) const {
  Json request = role.request("backend.start");
  request["threads"] = settings_.threads;
  request["imports"] = settings_.imports;
  if (!settings_.kernel.empty()) request["kernel"] = settings_.kernel;
  return worker.call(request, budget);
}

bool WorkerPool::fresh_is_cheap(const Backend& backend) const {
  return settings_.start_method == StartMethod::fork && !backend.accelerator;
}

Json WorkerPool::expect(const Role& role, const Reply& reply) {
  if (!reply.failure) return reply.body;
  throw Error(
      fmt::format("{} is not available: {}", role.name(), start_up_problem(*reply.failure)));
}

WorkerPool::Lease WorkerPool::take(const Role& role, bool fresh) {
  const std::string key = role.key();
  const Backend* backend = role.backend;
  const int most_uses = backend == nullptr                                     ? INT_MAX
                        : backend->runtime == "torch" || backend->runs_kernels ? kMostEagerUses
                                                                               : kMostUses;
  {
    const std::scoped_lock lock(mutex_);
    const auto idle = std::ranges::find_if(idle_, [&](const auto& entry) {
      return entry.first == key && (!fresh || entry.second->uses == 0);
    });
    if (idle != idle_.end()) {
      auto worker = std::move(idle->second);
      idle_.erase(idle);
      return {*this, key, most_uses, std::move(worker)};
    }
  }
  // Start a spare worker too: a backend that has failed once usually fails again, and a start takes
  // seconds. No spare starts while cases are timed, as it would slow them.
  auto worker = settings_.start_method == StartMethod::fork
                    ? fork_from_server(role)
                    : spawn(role, fresh && settings_.repeats == 0);
  const Facts device = expect(role, start(role, *worker, kStartUp)).at("device");
  log_line("worker {} is ready for {}", worker->pid(), role.name());
  const std::scoped_lock lock(mutex_);
  devices_[key] = device;
  return {*this, key, most_uses, std::move(worker)};
}

void WorkerPool::put_back(const std::string& key, std::unique_ptr<Worker> worker) {
  const std::scoped_lock lock(mutex_);
  idle_.emplace_back(key, std::move(worker));
  const auto alike = [&](const auto& entry) { return entry.first == key; };
  // A kernel's workers take seconds to start, and its search uses more of them than it has jobs.
  const int kept = settings_.kernel.empty() ? settings_.jobs : 2 * settings_.jobs + 1;
  if (std::ranges::count_if(idle_, alike) > kept) {
    idle_.erase(std::ranges::find_if(idle_, alike));
  } else if (std::ssize(idle_) > 3 * kept + 2) {
    idle_.erase(idle_.begin());
  }
}

std::unique_ptr<Worker> WorkerPool::fork_from_server(const Role& role) {
  Server& server = [&]() -> Server& {
    const std::scoped_lock lock(mutex_);
    const Backend* backend = role.backend;
    if (backend == nullptr) return servers_[role.key()];
    return servers_[role.python +
                    (backend->custom ? "custom" : backend->runtime + backend->device)];
  }();
  const std::scoped_lock lock(server.mutex);
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (!server.worker || !server.worker->usable()) {
      auto started = role.backend != nullptr || role.exports
                         ? fork_from_server({role.python})
                         : Worker::spawn(guardian_, installation_, role.python);
      expect(role, started->call(role.request("backend.warm_up"), kStartUp));
      server.worker = std::move(started);
    }
    if (auto worker = server.worker->fork(guardian_)) return worker;
  }
  throw Error("cannot fork a worker; memory may be short. Try --jobs 1 or --start-method spawn");
}

std::unique_ptr<Worker> WorkerPool::begin_spawn(const Role& role) {
  auto worker = Worker::spawn(guardian_, installation_, role.python);
  worker->send(role.request("backend.warm_up"));
  return worker;
}

std::unique_ptr<Worker> WorkerPool::spawn(const Role& role, bool keep_spare) {
  std::unique_ptr<Worker> worker;
  {
    const std::scoped_lock lock(mutex_);
    worker = std::exchange(spares_[role.key()], keep_spare ? begin_spawn(role) : nullptr);
  }
  if (!worker) worker = begin_spawn(role);
  expect(role, worker->receive(kStartUp));
  return worker;
}

}  // namespace opcliff
