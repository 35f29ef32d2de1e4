#include "worker/environment.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "process/installation.h"
#include "process/system.h"
#include "support/hash.h"
#include "support/text.h"

extern char** environ;

namespace opcliff {
namespace {

bool matches_any(const std::vector<std::string>& patterns, std::string_view name) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return glob_match(pattern, name); });
}

bool steers_a_framework(const Backend& backend, std::string_view name) {
  // Those of the reference, and of what every worker rests on. A runtime's row names its own.
  static const std::vector<std::string> kSteering = split(
      "ATEN_* TORCH* PYTORCH_* C10_* FBGEMM_* "
      "ONEDNN_* DNNL_* MKL_* MKLDNN_* OPENBLAS_* VECLIB_* NPY_* OMP_* GOMP_* KMP_* TBB_* "
      "CUDA_* CUBLAS* CUDNN_* NVIDIA_TF32_* HIP_* HSA_* MIOPEN_* "
      "CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH CPLUS_INCLUDE_PATH LIBRARY_PATH "
      "LD_PRELOAD LD_LIBRARY_PATH DYLD_* GLIBC_TUNABLES MALLOC_* "
      "PYTHONPATH PYTHONHOME PYTHONHASHSEED PYTHONOPTIMIZE PYTHONWARNINGS PYTHONMALLOC "
      "OPCLIFF_SHORTCUTS",
      ' ');
  return matches_any(kSteering, name) || matches_any(backend.variables, name);
}

/// Errs towards true, since a false alarm only keeps a variable out of reports.
bool may_be_secret(std::string name, std::string_view value) {
  static const std::vector<std::string> kSecret =
      split("*TOKEN* *SECRET* *KEY* *PASS* *PWD* *CREDENTIAL* *AUTH* *URL* *URI*", ' ');
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::toupper(c); });
  for (const char* innocent : {"PASSES", "BYPASS", "HEURISTIC"})
    name = replace_all(name, innocent, "_");
  return matches_any(kSecret, name) || contains(value, "://");
}

/// Whether a variable seems to name a log file. Such a variable does not stop `--resume`: a
/// restarted job usually logs to a new path, and no result depends on it.
bool names_a_log(std::string_view name, const fs::path& value) {
  static const std::vector<std::string> kEndings = {"", ".log", ".txt", ".out", ".csv", ".jsonl"};
  std::error_code ignored;
  return value.has_parent_path() && !contains(value.string(), "://") &&
         (contains(name, "LOG") ||
          (matches_any(kEndings, value.extension().string()) && !fs::is_directory(value, ignored)));
}

Facts all_variables() {
  Facts variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const size_t equals = text.find('='); equals != std::string_view::npos)
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

/// The text of the user's code that can change a result: a custom backend, the programs that
/// options and LD_PRELOAD name, and what Python would load from PYTHONPATH at start-up or in place
/// of a framework.
std::string own_code_of(const Backend& backend) {
  std::string code = backend.custom ? source_named_by(backend.runtime) : "";
  std::string words = all_variables()["LD_PRELOAD"];
  for (const BackendOption& option : backend.options) words += " " + option.value;
  for (const fs::path& program : programs_named_in(words)) {
    // A script's text is kept, to be searched for the names of variables. A binary is only hashed.
    const std::string content = read_if_present(program);
    code += content.find('\0') == std::string::npos ? content : digest(content);
  }
  if (!all_variables().contains("PYTHONPATH")) return code;
  code += source_named_by("sitecustomize");
  for (const auto& [package, number] : backend.versions) code += source_named_by(package);
  return code;
}

}  // namespace

Json describe_environment(const Backend& backend, const Facts& device) {
  static const Facts kHost = describe_host();
  Json environment = {{"opcliff", version()}, {"backend", backend.name}};
  environment["host"] = kHost;
  environment["packages"] = backend.versions;
  environment["options"] = to_wire(backend).at("options");
  environment["device"] = device;
  environment["variables"] = Json::object();
  const std::string code = own_code_of(backend);
  if (!code.empty()) {
    environment["source"] = digest(code).substr(0, 12);
    environment["own_variables"] = Json::object();
  }
  for (const auto& [name, value] : all_variables()) {
    const bool secret = may_be_secret(name, value);
    if (steers_a_framework(backend, name) && !secret) environment["variables"][name] = value;
    if (contains(code, '"' + name + '"') || contains(code, '\'' + name + '\''))
      environment["own_variables"][name] = secret ? "(hidden)" : value;
  }
  return environment;
}

std::string without_secrets(std::string text) {
  // A shorter value would be found in ordinary words and numbers.
  constexpr size_t kShortest = 6;
  for (const auto& [name, value] : all_variables()) {
    const bool is_working_folder = name == "PWD" || name == "OLDPWD";
    if (value.size() >= kShortest && !is_working_folder && may_be_secret(name, value))
      text = replace_all(text, value, "(hidden)");
  }
  return text;
}

std::string resuming_text(const Backend& backend, Json environment) {
  static const std::string kOwnCode = Installation::find().fingerprint();
  const Facts own = environment.value("own_variables", Facts());
  environment.erase("own_variables");
  std::string text = kOwnCode + dump(environment);
  for (const auto& [name, value] : all_variables()) {
    if (steers_a_framework(backend, name) || (own.contains(name) && !names_a_log(name, value)))
      text += fmt::format("\n{}={}", name, digest(value));
  }
  return text;
}

std::string judging_text(const Settings& settings) {
  // Binding every member makes a new setting a compile error here, until someone decides whether it
  // can change a verdict.
  const auto& [jobs, threads, start_method, timeout_seconds, memory_limit, pack, seed, samples,
               tolerance, repeats, differences, allow_all_zero, calibration, imports, kernel] =
      settings;
  // No verdict depends on `jobs`. By default `memory_limit` follows the free memory, and so is
  // never the same twice. Each case holds the imports and its kernel too.
  return dump({threads, start_method, timeout_seconds, pack, seed, samples, repeats, differences,
               allow_all_zero, calibration,
               tolerance ? Json{tolerance->rtol, tolerance->atol} : Json()});
}

}  // namespace opcliff
