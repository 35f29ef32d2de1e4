#include "selftest/selftest.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <atomic>
#include <future>

#include "process/system.h"
#include "support/error.h"
#include "worker/environment.h"

namespace opcliff {
namespace {

constexpr int kSelftestFormat = 1;

/// Runs the functions on `jobs` threads, starting them in order.
void side_by_side(const std::vector<std::function<void()>>& pieces, int jobs) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> threads;
  for (int job = 0; job < jobs; ++job) {
    threads.push_back(std::async(std::launch::async, [&] {
      for (size_t piece = next++; piece < pieces.size(); piece = next++) pieces[piece]();
    }));
  }
  for (auto& thread : threads) thread.get();
}

}  // namespace

std::vector<Backend> one_per_device(const std::vector<Backend>& all) {
  std::vector<Backend> chosen;
  for (const Backend& backend : all) {
    // A command backend has nothing to try until it is given a command.
    if (!backend.problem.empty() || backend.runtime == "command") continue;
    const auto sibling = std::ranges::find_if(chosen, [&](const Backend& each) {
      return each.runtime == backend.runtime && each.device == backend.device;
    });
    // The Neural Engine has no float32.
    const char* preferred = backend.device == "ane" ? "fp16" : "fp32";
    if (sibling == chosen.end()) {
      chosen.push_back(backend);
    } else if (backend.precision == preferred) {
      *sibling = backend;
    }
  }
  return chosen;
}

void Selftest::add(Check check) {
  const std::scoped_lock lock(mutex_);
  done_(checks_.emplace_back(std::move(check)));
}

void Selftest::try_safeguards(const Backend& drills) {
  Settings tight = settings_;
  tight.memory_limit = kDrillMemory;
  const WorkerExecutor workers(guardian_, installation_, tight);
  PackingRunner runner(workers);
  check_safeguards(runner, cases_, drills, [&](Check check) { add(std::move(check)); });
}

void Selftest::try_backend(Backend backend, bool named) {
  Facts device;
  try {
    // Most machines lack most accelerators. A probe finds that out without a slow warm-up.
    if (backend.accelerator && !named) pool_.probe({&backend, 1});
    if (backend.problem.empty()) device = pool_.device_of(backend);
  } catch (const Error& problem) {
    backend.problem = problem.what();
    backend.broken = true;
  }
  Check check{backend.name, backend.broken ? Check::State::failed : Check::State::absent,
              backend.problem};
  if (backend.problem.empty()) check = check_backend(runner_, cases_, backend);
  if (const std::string broken = pool_.broken_shortcuts(backend); !broken.empty())
    check.message += "; without its shortcuts: " + broken;
  add(std::move(check));
  const std::scoped_lock lock(mutex_);
  devices_[backend.name] = {backend, device};
}

std::vector<Selftest::Work> Selftest::plan(const std::vector<std::string>& names) {
  const fs::path folder = installation_.package / "selftest";
  cases_ = load_suite(folder / "cases.yaml");
  std::vector<Backend> all;
  try {
    all = registry_.all();
  } catch (const Error& problem) {
    add({"workers", Check::State::failed, problem.what()});
    return {};
  }
  const Backend drills =
      registry_.resolve(fmt::format("file:{}::compile", (folder / "drills.py").string()));
  const Backend eager = registry_.resolve("torch_cpu_fp32");
  std::vector<Work> pieces = {[=, this] { try_safeguards(drills); },
                              [=, this] { add(check_giant_inputs(runner_, cases_, eager)); }};
  std::vector<Backend> backends = names.empty() ? one_per_device(all) : std::vector<Backend>();
  for (const std::string& name : names) backends.push_back(registry_.resolve(name));
  for (const Backend& backend : backends)
    pieces.emplace_back([=, this, named = !names.empty()] { try_backend(backend, named); });
  return pieces;
}

void Selftest::run(const std::vector<std::string>& names,
                   const std::function<void(const Check&)>& done) {
  done_ = done;
  side_by_side(plan(names), runner_.jobs());
}

bool Selftest::passed() const {
  return std::ranges::count(checks_, Check::State::failed, &Check::state) == 0;
}

Json Selftest::record() const {
  Json json = {{"selftest", kSelftestFormat}, {"opcliff", version()}, {"passed", passed()}};
  json["host"] = describe_host();
  json["start_method"] = settings_.start_method == StartMethod::fork ? "fork" : "spawn";
  for (const Check& check : checks_) {
    Json entry = {{"name", check.name},
                  {"state", name(check.state)},
                  {"message", check.message},
                  {"seconds", check.seconds},
                  {"results", Json::array()}};
    for (const Result& result : check.results) entry["results"].push_back(to_json(result));
    if (const auto tried = devices_.find(check.name); tried != devices_.end()) {
      entry["environment"] = describe_environment(tried->second.first, tried->second.second);
      entry["environment"].erase("host");
    }
    json["checks"].push_back(std::move(entry));
  }
  return json;
}

}  // namespace opcliff
