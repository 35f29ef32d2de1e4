#include "cli/overrides.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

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

Json from_yaml(const YAML::Node& node, int depth) {
  if (depth > 8) throw Error("it is nested too deeply");
  Json json;
  bool truth = false;
  int64_t integer = 0;
  if (node.IsMap()) {
    json = Json::object();
    for (const auto& item : node) json[item.first.Scalar()] = from_yaml(item.second, depth + 1);
  } else if (node.IsSequence()) {
    json = Json::array();
    for (const auto& item : node) json.push_back(from_yaml(item, depth + 1));
  } else if (node.IsScalar() && YAML::convert<bool>::decode(node, truth)) {
    json = truth;
  } else if (node.IsScalar() && YAML::convert<int64_t>::decode(node, integer)) {
    json = integer;
  } else if (node.IsScalar()) {
    json = node.Scalar();
  }
  return json;
}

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
  try {
    const bool yaml = file.ends_with(".yaml") || file.ends_with(".yml");
    by_backend_ = yaml ? from_yaml(YAML::Load(source), 0) : Json::parse(source);
  } catch (const std::exception& error) {
    throw Error(fmt::format("cannot read {}: {}", where, error.what()));
  }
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
