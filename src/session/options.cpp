#include "session/options.h"

#include <fmt/format.h>

#include <algorithm>

#include "process/system.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// About what a worker with its frameworks, and the reference beside it, come to.
constexpr int64_t kMemoryPerJob = int64_t{3} << 29U;

}  // namespace

Settings EngineOptions::settings() const {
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
  settings.imports = demands().imports;
  settings.seed = static_cast<uint64_t>(seed.value_or(0));
  if (rtol || atol) settings.tolerance = {rtol.value_or(0), atol.value_or(0)};
  return settings;
}

Demands EngineOptions::demands() const {
  Demands demands{grad, compare_strides};
  for (const std::string& each : imports) {
    const bool is_file = each.starts_with("file:") || each.ends_with(".py") || contains(each, "/");
    const fs::path file = each.starts_with("file:") ? each.substr(5) : each;
    if (is_file && !fs::is_regular_file(file))
      throw Error(fmt::format("--import names {}, and there is no such file", file.string()));
    demands.imports.push_back(is_file ? "file:" + fs::canonical(file).string() : each);
  }
  return demands;
}

std::vector<std::string> EngineOptions::as_arguments() const {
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
  for (const std::string& each : imports) add("--import", each);
  if (grad) words.emplace_back("--grad");
  if (compare_strides) words.emplace_back("--compare-strides");
  return words;
}

std::string EngineOptions::as_words() const {
  std::string text;
  for (const std::string& word : as_arguments()) text += " " + shell_quote(word);
  return text;
}

fs::path OutputOptions::store_path() const {
  return store.empty() ? state_folder() / "store.sqlite" : fs::path(store);
}

std::set<Verdict> verdicts_in(const std::vector<std::string>& fail_on) {
  if (fail_on.empty()) return default_failing_verdicts();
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

std::pair<size_t, size_t> OutputOptions::shard_of() const {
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

}  // namespace opcliff
