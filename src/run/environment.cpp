#include "run/environment.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <functional>

#include "process/system.h"
#include "support/hash.h"
#include "support/text.h"

extern char** environ;

namespace opcliff {
namespace {

/// The variables that are wanted, less those that may hold a secret.
Facts variables_where(const std::function<bool(std::string_view name)>& wanted) {
  static const std::vector<std::string> kSecret =
      split("*TOKEN* *SECRET* *KEY* *PASS* *CREDENTIAL* *AUTH* *URL* *URI*", ' ');
  Facts variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    const auto matches = [&](const std::string& pattern) { return glob_match(pattern, name); };
    if (name.size() < text.size() && wanted(name) && std::ranges::none_of(kSecret, matches)) {
      variables.emplace(name, text.substr(name.size() + 1));
    }
  }
  return variables;
}

bool steers_a_framework(std::string_view name) {
  static const std::vector<std::string> kSteering = split(
      "ATEN_* TORCH* PYTORCH_* ONEDNN_* DNNL_* MKL_* OMP_* OPENBLAS_* ORT_* ONNX* MLAS_* OV_* "
      "OPENVINO_* IREE_* XNN* ET_* EXECUTORCH_* COREML* TRITON_* CUDA_* CUBLAS* CUDNN_* "
      "NVIDIA_TF32_* CC CXX CXXFLAGS LD_PRELOAD LD_LIBRARY_PATH DYLD_* PYTHONPATH GLIBC_TUNABLES",
      ' ');
  return std::ranges::any_of(kSteering,
                             [&](const std::string& pattern) { return glob_match(pattern, name); });
}

}  // namespace

std::string_view version() { return OPCLIFF_VERSION; }

std::string source_named_by(const std::string& name) {
  return name.starts_with("file:") ? read_if_present(name.substr(5, name.rfind("::") - 5)) : "";
}

Json describe_environment(const Backend& backend, const Facts& device) {
  static const Facts kHost = describe_host();
  Json environment = {{"opcliff", version()}, {"backend", backend.name}};
  environment["host"] = kHost;
  environment["packages"] = backend.versions;
  environment["options"] = to_wire(backend).at("options");
  environment["device"] = device;
  environment["variables"] = variables_where(steers_a_framework);
  if (const std::string source = source_named_by(backend.runtime); !source.empty()) {
    environment["source"] = digest(source).substr(0, 12);
    environment["own_variables"] = variables_where([&](std::string_view name) {
      return contains(source, fmt::format("\"{}\"", name)) ||
             contains(source, fmt::format("'{}'", name));
    });
  }
  return environment;
}

std::string resuming_text(Json environment) {
  environment.erase("own_variables");
  return dump(environment);
}

std::string judging_text(const Settings& settings) {
  const Tolerance tolerance = settings.tolerance.value_or(Tolerance());
  return (settings.seed == 0 ? "" : dump(settings.seed)) +
         (settings.tolerance ? dump({tolerance.rtol, tolerance.atol}) : "");
}

}  // namespace opcliff
