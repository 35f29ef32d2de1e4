#include "compat/overrides.h"

#include <fmt/format.h>

#include <algorithm>

#include "suite/as_json.h"
#include "suite/parse.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

struct Group {
  std::string name;
  std::vector<std::string> runtimes;
  std::vector<std::string> keys;
};

const std::vector<Group> kGroups = {
    {"torch_overrides", {"torch"}, {"device", "autocast", "matmul_precision", "run_fp16"}},
    {"onnx_overrides",
     {"onnx"},
     {"opset", "providers", "export_fp16", "dynamo", "do_constant_folding", "dynamic_axes",
      "external_data", "fallback_cpu"}},
    {"torch_export_overrides",
     {"coreml", "executorch"},
     {"export_strict", "export_dynamic_shapes", "export_fp16", "use_default_decompositions"}},
    {"coreml_overrides",
     {"coreml"},
     {"convert_to", "minimum_ios_target", "compute_units", "compute_precision"}},
    {"executorch_overrides",
     {"executorch"},
     {"target", "coreml_compute_precision", "method_name", "verification",
      "extract_delegate_segments"}},
};

const Group& check_group(const std::string& backend, const std::string& name,
                         const Json& settings) {
  const auto group = std::ranges::find(kGroups, name, &Group::name);
  if (group == kGroups.end()) {
    std::vector<std::string> names;
    for (const Group& each : kGroups) names.push_back(each.name);
    throw Error(fmt::format("unknown group \"{}\" in the overrides of {}{}", name, backend,
                            did_you_mean(name, names)));
  }
  if (!settings.is_object()) throw Error(fmt::format("{} of {} must be a mapping", name, backend));
  for (const auto& [key, value] : settings.items()) {
    if (std::ranges::count(group->keys, key) > 0) continue;
    throw Error(fmt::format("unknown key \"{}\" in {} of {}{}", key, name, backend,
                            did_you_mean(key, group->keys)));
  }
  return *group;
}

}  // namespace

Overrides::Overrides(const std::string& file, const std::string& text) {
  if (!file.empty() && !text.empty()) {
    throw Error("give --backend-overrides-file or --backend-overrides-json, not both");
  }
  if (file.empty() && text.empty()) return;
  const std::string source = file.empty() ? text : read_file(file, 1 << 20);
  const std::string where = file.empty() ? "--backend-overrides-json" : file;
  const auto parse = file.empty() ? suite::parse_json_document : suite::parse_document;
  by_backend_ = suite::as_json(parse(source, where)->root());
  if (by_backend_.is_null()) by_backend_ = Json::object();
  if (!by_backend_.is_object() || !std::ranges::all_of(by_backend_, &Json::is_object)) {
    throw Error(where + " must have the form {backend: {group: {key: value}}}");
  }
}

Backend Overrides::resolve(Registry& registry, const std::string& name) const {
  Backend plain = registry.resolve(name);
  if (!by_backend_.contains(name)) return plain;
  // A few of opdiff's keys choose what opcliff has in the backend's name.
  std::string device = plain.device;
  std::string precision = plain.precision;
  Facts options;
  for (const auto& [group_name, settings] : by_backend_[name].items()) {
    if (std::ranges::count(check_group(name, group_name, settings).runtimes, plain.runtime) == 0)
      continue;
    for (const auto& [key, value] : settings.items()) {
      if (value.is_null() || key == "external_data" || key == "fallback_cpu") continue;
      const std::string text = value.is_string() ? value.get<std::string>() : dump(value);
      if (key == "device" || key == "target") {
        device = text;
      } else if (key == "run_fp16" || key == "export_fp16") {
        const bool lowers_itself = plain.runtime == "coreml" || plain.device == "coreml";
        if (text == "true" || !lowers_itself) precision = text == "true" ? "fp16" : "fp32";
      } else {
        options[key.starts_with("export_") ? key.substr(7) : key] = text;
      }
    }
  }
  Backend backend = registry.resolve(fmt::format("{}_{}_{}{}", plain.runtime, device, precision,
                                                 name.substr(plain.base_name.size())));
  backend.name = name;
  for (const auto& [option, value] : options) set_option(backend, option, value);
  return backend;
}

}  // namespace opcliff
