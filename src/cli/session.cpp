#include "cli/session.h"

#include <fmt/format.h>

#include <algorithm>

#include "process/system.h"
#include "report/terminal.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// About what a worker with its frameworks, and the reference beside it, come to.
constexpr int64_t kMemoryPerJob = int64_t{3} << 29U;

Facts parse_environments(const std::vector<std::string>& definitions) {
  Facts environments;
  for (const std::string& definition : definitions) {
    const size_t equals = definition.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw Error(fmt::format("--env takes NAME=PATH, not \"{}\"", definition));
    }
    environments[definition.substr(0, equals)] = definition.substr(equals + 1);
  }
  return environments;
}

void warn_of_broken_shortcuts(const std::string& problem) {
  static std::once_flag once;
  std::call_once(once, warn,
                 fmt::format("opcliff's shortcuts through private APIs failed ({}), so it is using "
                             "the public ones, which are slower. The fault is opcliff's: please "
                             "report it with your package versions. OPCLIFF_SHORTCUTS=0 turns the "
                             "shortcuts off",
                             one_line(problem, 200)));
}

}  // namespace

void EngineFlags::add_process_flags(const Flags& flags) {
  const Flags running = flags.under("Running");
  running.integer("--jobs", jobs, 1, 1024,
                  "Workers at once (default: one a core, memory allowing)");
  running.text("--start-method", start_method, "fork|spawn",
               "How workers start (default: fork, on macOS spawn)");
  running.texts("--env", environments, "NAME=PATH", "Name a virtual environment, for BACKEND@NAME");
}

void EngineFlags::add_to(const Flags& flags) {
  add_process_flags(flags);
  const Flags running = flags.under("Running");
  running.integer("--threads", threads, 1, 1024, "Threads in each worker (default: up to 4)");
  running.number("--timeout-s", timeout, "Seconds for one case, start-up aside (default: 120)");
  running.text("--memory-limit", memory_limit, "SIZE",
               "For one worker, such as 8G (default: 80% of what is free)");
  running.toggle("--no-pack", no_pack, "Give each case a graph of its own");
  running.toggle("--no-cache", no_cache, "Neither read nor write earlier verdicts");
  running.integer("--seed", seed, INT64_MIN, INT64_MAX, "Seed of the inputs' values (default: 0)");
  running.number("--rtol", rtol, "Your own relative tolerance, in place of measured noise");
  running.number("--atol", atol, "Your own absolute tolerance, in place of measured noise");
}

Settings EngineFlags::settings() const {
  Settings settings;
  const int64_t cores = usable_cores();
  const int64_t free = available_memory();
  settings.jobs =
      static_cast<int>(jobs.value_or(std::clamp<int64_t>(free / kMemoryPerJob, 1, cores)));
  // More than one, because some faults need threads; and not tied to --jobs, so that no verdict is.
  settings.threads = static_cast<int>(threads.value_or(std::min<int64_t>(cores, 4)));
  if (timeout && *timeout == 0) throw Error("--timeout-s must be more than 0");
  settings.timeout_seconds = timeout.value_or(settings.timeout_seconds);
  settings.memory_limit = memory_limit.empty() ? free / 5 * 4 : parse_bytes(memory_limit);
  if (settings.memory_limit < int64_t{1} << 27U && !memory_limit.empty()) {
    throw Error(fmt::format("--memory-limit {} is less than PyTorch itself needs; write it like 8G",
                            memory_limit));
  }
  if (start_method == "spawn" || (start_method.empty() && !can_fork_workers())) {
    settings.start_method = StartMethod::spawn;
  } else if (!start_method.empty() && start_method != "fork") {
    throw Error(fmt::format("--start-method is fork or spawn, not \"{}\"", start_method));
  } else if (!can_fork_workers()) {
    throw Error("--start-method fork is not safe on macOS; leave it out");
  }
  settings.pack = !no_pack;
  settings.seed = static_cast<uint64_t>(seed.value_or(0));
  if (rtol || atol) settings.tolerance = {rtol.value_or(0), atol.value_or(0)};
  return settings;
}

std::vector<std::string> EngineFlags::as_arguments() const {
  std::vector<std::string> words;
  const auto add = [&](const char* flag, const auto& value) {
    words.insert(words.end(), {flag, fmt::format("{}", value)});
  };
  if (seed) add("--seed", *seed);
  if (threads) add("--threads", *threads);
  if (timeout) add("--timeout-s", *timeout);
  if (rtol) add("--rtol", *rtol);
  if (atol) add("--atol", *atol);
  if (!memory_limit.empty()) add("--memory-limit", memory_limit);
  for (const std::string& each : environments) add("--env", each);
  return words;
}

std::string EngineFlags::as_words() const {
  std::string text;
  for (const std::string& word : as_arguments()) text += " " + shell_quote(word);
  return text;
}

void ModelFlags::add_to(const Flags& flags) {
  flags.required("model", path, "MODEL",
                 "A .pt2 file, or file:PATH::FUNCTION that returns a module and its inputs");
  flags.texts("--inputs", inputs, "FILE",
              "Your own inputs: .npy (once for each), .npz or .safetensors");
}

std::vector<fs::path> ModelFlags::files() const {
  std::vector<fs::path> all(inputs.begin(), inputs.end());
  all.emplace_back(path);
  return all;
}

void ClusterFlags::add_to(const Flags& flags) {
  const Flags cluster = flags.under("Cluster");
  cluster.text("--cluster", where.address, "ADDRESS",
               "A Dask scheduler, such as tls://host:8786; or local");
  cluster.text("--tls-ca-file", where.ca_file, "FILE", "The cluster's certificate authority");
  cluster.text("--tls-cert", where.certificate, "FILE", "This client's certificate");
  cluster.text("--tls-key", where.key, "FILE", "Its key, if that is in a file of its own");
  cluster.toggle("--no-tls", where.insecure, "Allow plain TCP beyond loopback");
}

void OutputFlags::add_to(const Flags& flags) {
  const Flags output = flags.under("Results");
  output.text("--store", store, "FILE", "SQLite store (default: .opcliff/store.sqlite)");
  output.text("--results", results, "FILE", "Also write one JSON line for each result");
  output.toggle("--resume", resume, "Keep the results of the last such run in the store");
  output.text("--shard", shard, "I/N", "Run the I-th of N equal shares, from 1");
  output.text("--known", known, "FILE",
              "Failures that give no exit status 1; see `opcliff accept`");
  output.list("--fail-on", fail_on, "Verdicts that give exit status 1, or none");
}

fs::path OutputFlags::store_path() const {
  return store.empty() ? state_folder() / "store.sqlite" : fs::path(store);
}

std::set<Verdict> OutputFlags::failing_verdicts() const { return verdicts_in(fail_on); }

std::set<Verdict> verdicts_in(const std::vector<std::string>& fail_on) {
  if (fail_on.empty()) {
    return {Verdict::wrong,         Verdict::crash, Verdict::hang,
            Verdict::out_of_memory, Verdict::error, Verdict::invalid};
  }
  std::set<Verdict> verdicts;
  if (fail_on == std::vector<std::string>{"none"}) return verdicts;
  for (const std::string& word : fail_on) {
    const auto verdict = parse_verdict(word);
    if (!verdict) {
      throw Error(fmt::format("--fail-on takes none alone, or any of {}; not \"{}\"{}",
                              join(verdict_names(), ", "), word,
                              did_you_mean(word, verdict_names())));
    }
    verdicts.insert(*verdict);
  }
  return verdicts;
}

std::pair<size_t, size_t> OutputFlags::shard_of() const {
  if (shard.empty()) return {0, 1};
  const std::vector<std::string> parts = split(shard, '/');
  const auto number = [&](size_t i) -> size_t {
    const bool digits =
        parts.size() == 2 && parts[i].find_first_not_of("0123456789") == std::string::npos;
    return digits ? std::strtoul(parts[i].c_str(), nullptr, 10) : 0;
  };
  if (number(0) < 1 || number(0) > number(1)) {
    throw Error(
        fmt::format("--shard takes I/N with I from 1 to N, such as 2/4; not \"{}\"", shard));
  }
  return {number(0) - 1, number(1)};
}

Session::Session(const EngineFlags& flags, const Settings& chosen)
    : settings(chosen),
      registry(guardian, installation, parse_environments(flags.environments)),
      runner(guardian, installation, settings) {
  runner.pool().on_broken_shortcuts = warn_of_broken_shortcuts;
}

std::unique_ptr<Cluster> Session::connect(const ClusterFlags& cluster, const EngineFlags& flags,
                                          const std::string& overrides) const {
  if (cluster.where.address.empty()) return nullptr;
  const char* shortcuts = std::getenv("OPCLIFF_SHORTCUTS");
  const Json more = {{"seed", settings.seed},
                     {"timeout", settings.timeout_seconds},
                     {"samples", settings.samples},
                     {"repeats", settings.repeats},
                     {"differences", settings.differences},
                     {"allow_all_zero", settings.allow_all_zero},
                     {"pack", settings.pack},
                     {"shortcuts", shortcuts != nullptr ? shortcuts : ""},
                     {"overrides", overrides}};
  std::vector<std::string> arguments = flags.as_arguments();
  arguments.insert(arguments.end(), {"--jobs", "1", "--settings", dump(more)});
  if (!flags.start_method.empty())
    arguments.insert(arguments.end(), {"--start-method", flags.start_method});
  if (settings.repeats > 0 && cluster.where.address != "local")
    warn("on a cluster, a timed case shares its host with other cases");
  auto connected =
      std::make_unique<Cluster>(guardian, installation, cluster.where, runner.jobs(), arguments);
  connected->on_broken_shortcuts = warn_of_broken_shortcuts;
  return connected;
}

fs::path find_suite(const std::string& name) {
  std::error_code ignored;
  if (fs::exists(name, ignored) && !fs::is_directory(name, ignored)) return name;
  std::vector<std::string> names;
  for (const auto& entry :
       fs::directory_iterator(Installation::find().package / "suites", ignored)) {
    if (entry.path().stem() == name) return entry.path();
    names.push_back(entry.path().stem());
  }
  if (name.find_first_of("./") != std::string::npos || fs::exists(name, ignored)) return name;
  std::ranges::sort(names);
  throw Error(fmt::format("there is no file or built-in suite \"{}\" (built in: {}){}", name,
                          join(names, ", "), did_you_mean(name, names)));
}

Suite open_suite(const std::string& name, uint64_t seed) {
  constexpr size_t kMostWarnings = 20;
  Suite suite = load_suite(find_suite(name), seed);
  for (size_t i = 0; i < std::min(suite.warnings.size(), kMostWarnings); ++i)
    warn(suite.warnings[i]);
  if (suite.warnings.size() > kMostWarnings) {
    warn(fmt::format("and {} more", suite.warnings.size() - kMostWarnings));
  }
  return suite;
}

std::string resume_command(bool has_flag) {
  std::string command = "opcliff";
  for (const std::string& word : command_line()) command += " " + shell_quote(word);
  return has_flag ? command : command + " --resume";
}

std::vector<Backend> resolve_all(const std::vector<std::string>& names,
                                 const std::function<Backend(const std::string&)>& resolve) {
  std::vector<Backend> backends;
  for (const std::string& name : names) {
    if (std::ranges::count(backends, name, &Backend::name) == 0) backends.push_back(resolve(name));
  }
  if (backends.empty()) throw Error("--backends names no backend; `opcliff backends` lists them");
  return backends;
}

std::vector<Backend> resolve_with_variants(
    const std::vector<std::string>& names,
    const std::function<Backend(const std::string&)>& resolve) {
  std::vector<std::string> all;
  for (const Backend& backend : resolve_all(names, resolve)) {
    all.push_back(backend.name);
    if (backend.hunts_variants)
      all.insert(all.end(), backend.variants.begin(), backend.variants.end());
  }
  return resolve_all(all, resolve);
}

fs::path state_folder() { return ".opcliff"; }

}  // namespace opcliff
