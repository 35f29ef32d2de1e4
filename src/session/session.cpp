#include "session/session.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/terminal.h"
#include "support/error.h"
#include "support/text.h"
#include "worker/environment.h"

namespace opcliff {
namespace {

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

Session::Session(const EngineOptions& options, const Settings& chosen)
    : settings(chosen), registry(guardian, installation, parse_environments(options.environments)) {
  pool().on_broken_shortcuts = warn_of_broken_shortcuts;
}

Json Session::environment_of(const Backend& backend) const {
  return describe_environment(backend, pool().device_of(backend));
}

std::unique_ptr<Cluster> Session::connect(const ClusterAddress& where, const EngineOptions& options,
                                          const std::string& overrides) const {
  if (where.address.empty()) return nullptr;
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
  std::vector<std::string> arguments = options.as_arguments();
  arguments.insert(arguments.end(), {"--jobs", "1", "--settings", dump(more)});
  if (!options.start_method.empty())
    arguments.insert(arguments.end(), {"--start-method", options.start_method});
  if (settings.repeats > 0 && where.address != "local")
    warn("on a cluster, a timed case shares its host with other cases");
  auto connected =
      std::make_unique<Cluster>(guardian, installation, where, runner.jobs(), arguments);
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

}  // namespace opcliff
