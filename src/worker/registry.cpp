#include "worker/registry.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/error.h"
#include "support/text.h"
#include "worker/worker.h"

namespace opcliff {
namespace {

struct ParsedName {
  std::string base, environment;
  std::vector<std::pair<std::string, std::string>> options;
};

/// A comma starts a new option only if `name=` follows, so a value may hold commas.
std::vector<std::pair<std::string, std::string>> parse_options(std::string_view text,
                                                               const std::string& whole) {
  std::vector<std::pair<std::string, std::string>> options;
  for (const std::string& piece : split(text, ',')) {
    const size_t equals = piece.find('=');
    const std::string key(trim(std::string_view(piece).substr(0, equals)));
    if (equals != std::string::npos && key.find_first_of(" \"'[{-") == std::string::npos) {
      options.emplace_back(key, trim(std::string_view(piece).substr(equals + 1)));
    } else if (!options.empty()) {
      options.back().second += "," + piece;
    } else {
      throw Error(fmt::format("in \"{}\", options must read [name=value,name=value]", whole));
    }
  }
  return options;
}

ParsedName parse_name(const std::string& name) {
  // A file's path may hold any character, so the search starts at its function's name.
  const size_t from = name.starts_with("file:") ? std::min(name.find("::"), name.size()) : 0;
  const size_t end = std::min(name.find_first_of("[@", from), name.size());
  ParsedName parsed{name.substr(0, end)};
  std::string_view rest = std::string_view(name).substr(end);
  if (rest.starts_with('[')) {
    const size_t close = rest.rfind(']');
    if (close == std::string_view::npos) throw Error(fmt::format("\"{}\" lacks a closing ]", name));
    parsed.options = parse_options(rest.substr(1, close - 1), name);
    rest.remove_prefix(close + 1);
  }
  if (!rest.empty() && (rest[0] != '@' || rest.size() == 1)) {
    throw Error(fmt::format("\"{}\" must read NAME[option=value]@ENVIRONMENT", name));
  }
  if (!rest.empty()) parsed.environment = rest.substr(1);
  return parsed;
}

Dtype precision_dtype(const std::string& precision) {
  if (precision == "fp16") return Dtype::float16;
  return precision == "bf16" ? Dtype::bfloat16 : Dtype::float32;
}

/// A kernel gets its inputs as they are, and its precision says only what it is held to. TF32 has
/// as many significant bits as float16.
Dtype finest_dtype(const std::string& precision) {
  if (precision == "tf32") return Dtype::float16;
  return precision == "fp32" ? Dtype::float32 : Dtype::float64;
}

std::string problem_of(const Json& packages, const Json& device, const std::string& platform,
                       const Backend& backend) {
  const std::vector<std::string> platforms = device.at("platforms");
  if (std::ranges::count(platforms, platform) == 0) {
    return "it runs only on " +
           replace_all(replace_all(join(platforms, " and "), "darwin", "macOS"), "linux", "Linux");
  }
  const std::vector<std::string> missing = packages.at("missing");
  if (missing.empty()) return {};
  const std::string lack = missing.size() == 1 ? missing[0] + " is" : join(missing, ", ") + " are";
  if (const std::string own = packages.at("environment");
      !own.empty() && backend.environment.empty())
    return fmt::format("{} not installed; run `opcliff install {}`", lack, own);
  const std::string extra = packages.at("extra");
  return fmt::format("{} not installed; run `{} -m pip install {}`{}", lack,
                     shell_quote(backend.python), join(missing, " "),
                     extra.empty() ? "" : fmt::format(", or install opcliff's [{}] extra", extra));
}

void add_backends(const Json& runtime, const Json& answer, Backend backend,
                  std::vector<Backend>& backends) {
  backend.custom = runtime.contains("custom");
  if (backend.custom) backend.name = backend.base_name = runtime.at("custom");
  if (runtime.contains("problem")) {
    backend.problem = runtime.at("problem");
    backends.push_back(backend);
    return;
  }
  backend.runtime = runtime.at("key");
  backend.title = runtime.at("title");
  backend.maps_inputs = runtime.at("maps_inputs");
  backend.exports = runtime.at("exports");
  backend.runs_kernels = runtime.value("runs_kernels", false);
  backend.takes_integers = runtime.at("takes_integers");
  backend.has_autograd = runtime.at("has_autograd");
  backend.keeps_state = runtime.at("keeps_state");
  backend.artifact = runtime.at("artifact");
  answer.at("variables").get_to(backend.variables);
  for (const auto& [name, option] : runtime.at("options").items()) {
    backend.options.push_back(
        {name, option.at("default"), option.at("default"), option.at("choices"), option.at("level"),
         option.at("help"), option.at("unpacks"), option.at("parts"), option.at("keeps_float64")});
  }
  for (const auto& [device_name, device] : runtime.at("devices").items()) {
    backend.device = device_name;
    backend.accelerator = device.at("accelerator");
    const std::set<std::string> unpacked_on = device.at("unpacked_on");
    backend.pack = unpacked_on.contains(answer.at("platform")) ? 1 : runtime.at("pack").get<int>();
    const std::set<std::string> converts_on = device.at("only_converts_on");
    backend.only_converts = converts_on.contains(answer.at("platform"));
    device.at("varied").get_to(backend.varied);
    backend.hunts_variants = device.at("hunts_variants");
    backend.projects.clear();
    for (const auto& [stage, each] : device.at("projects").items())
      backend.projects[stage] = {each.at("name"), each.at("tracker"), each.at("layout")};
    backend.rules = {.scalars_as_vectors = device.at("scalars_as_vectors")};
    for (const auto& [from, others] : device.at("dtypes").items()) {
      for (const Json& other : others) {
        backend.rules.substitutes[parse_dtype(from).value()].push_back(
            parse_dtype(other.get<std::string>()).value());
      }
    }
    for (const Json& precision : device.at("precisions")) {
      backend.precision = precision;
      backend.rules.precision = precision_dtype(backend.precision);
      backend.rules.wide_sums = backend.runs_kernels;
      if (backend.runs_kernels) backend.rules.finest = finest_dtype(backend.precision);
      const Json& packages = device.at("packages").at(backend.precision);
      if (const std::string own = packages.at("python"); !own.empty()) backend.python = own;
      backend.cacheable = packages.at("cacheable");
      packages.at("versions").get_to(backend.versions);
      backend.versions["python"] = answer.at("python");
      backend.problem = problem_of(packages, device, answer.at("platform"), backend);
      if (!backend.custom) {
        backend.base_name =
            fmt::format("{}_{}_{}", backend.runtime, device_name, backend.precision);
      }
      backend.name = full_name(backend);
      backends.push_back(backend);
    }
  }
}

}  // namespace

std::vector<Backend> backends_in(const Json& description, const Backend& common) {
  std::vector<Backend> backends;
  for (const Json& runtime : description.at("runtimes"))
    add_backends(runtime, description, common, backends);
  return backends;
}

Registry::Registry(const Guardian& guardian, Installation installation, Facts environments)
    : guardian_(guardian),
      installation_(std::move(installation)),
      environments_(std::move(environments)) {}

std::string Registry::python_of(const std::string& environment) const {
  if (environment.empty()) return installation_.python;
  const auto named = environments_.find(environment);
  fs::path path = named != environments_.end() ? named->second : environment;
  if (fs::is_directory(path)) path /= "bin/python";
  if (!fs::exists(path)) {
    throw Error(fmt::format(
        "there is no Python at {}; after @ give a virtual environment's folder, a Python program, "
        "or a name defined by --env NAME=PATH",
        path.string()));
  }
  return fs::absolute(path);
}

const std::vector<Backend>& Registry::describe(const std::string& environment,
                                               const std::string& file) {
  const std::pair key(environment, file);
  if (const auto known = described_.find(key); known != described_.end()) return known->second;
  const std::string python = python_of(environment);
  const Json files = file.empty() ? Json::array() : Json::array({file});
  const Reply reply = Worker::spawn(guardian_, installation_, python)
                          ->call({{"do", "describe"}, {"files", files}}, kStartUp);
  if (reply.failure) {
    throw Error(fmt::format("cannot use {}: {}", python, start_up_problem(*reply.failure)));
  }
  return described_[key] = backends_in(reply.body, {.environment = environment, .python = python});
}

fs::path Registry::install(const std::string& name, const std::string& environment) {
  constexpr Budget kInstalling = {7200};
  const Reply reply = Worker::spawn(guardian_, installation_, python_of(environment))
                          ->call({{"do", "install"}, {"name", name}}, kInstalling);
  if (reply.failure)
    throw Error(fmt::format("cannot install {}: {}", name, reply.failure->message));
  described_.clear();
  return reply.body.at("folder").get<std::string>();
}

std::vector<Backend> Registry::all(const std::string& environment) {
  std::vector<Backend> backends = describe(environment, "");
  // Those take no ordinary case.
  std::erase_if(backends, [](const Backend& each) { return each.runs_kernels; });
  return backends;
}

Backend Registry::resolve(const std::string& name) {
  const ParsedName parsed = parse_name(name);
  const auto& known = describe(parsed.environment, name.starts_with("file:") ? parsed.base : "");
  const auto found = std::ranges::find(known, parsed.base, &Backend::base_name);
  if (found == known.end()) {
    std::vector<std::string> names;
    for (const Backend& each : known) names.push_back(each.base_name);
    std::string hint = did_you_mean(parsed.base, names);
    for (const char* ending : {"_fp32", "_cpu_fp32"}) {
      if (std::ranges::count(names, parsed.base + ending) > 0) {
        hint = fmt::format("; did you mean \"{}{}\"?", parsed.base, ending);
      }
    }
    if (contains(parsed.base, ".py")) hint = "; a custom backend reads file:PATH::FUNCTION";
    throw Error(fmt::format("unknown backend \"{}\"{}", parsed.base,
                            hint.empty() ? "; `opcliff backends` lists them" : hint));
  }
  if (!found->problem.empty()) {
    throw Error(fmt::format("{} is not available: {}", name, found->problem));
  }
  Backend backend = *found;
  backend.name = name;
  for (const auto& [option, value] : parsed.options) set_option(backend, option, value);
  for (const BackendOption& option : backend.options) {
    const auto names_it = [&](const auto& given) { return given.first == option.name; };
    if (std::ranges::count(backend.varied, option.name) == 0 ||
        std::ranges::any_of(parsed.options, names_it))
      continue;
    for (const std::string& choice : option.choices) {
      if (choice != option.value)
        backend.variants.push_back(with_option(backend, option.name, choice).name);
    }
  }
  return backend;
}

std::vector<Backend> Registry::relatives(const Backend& backend) {
  std::vector<Backend> relatives;
  if (backend.custom) return relatives;
  for (Backend other : describe(backend.environment, "")) {
    const bool one_change =
        (other.device == backend.device) != (other.precision == backend.precision);
    if (other.runtime != backend.runtime || !one_change || !other.problem.empty()) continue;
    // That would be another program.
    if (other.quantises() && !backend.quantises()) continue;
    for (const BackendOption& option : backend.options)
      set_option(other, option.name, option.value);
    other.name = full_name(other);
    relatives.push_back(std::move(other));
  }
  return relatives;
}

}  // namespace opcliff
