#include "backend/backend.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace opcliff {

void set_option(Backend& backend, const std::string& option, const std::string& value) {
  const auto found = std::ranges::find(backend.options, option, &BackendOption::name);
  if (found == backend.options.end()) {
    std::vector<std::string> names;
    for (const BackendOption& each : backend.options) names.push_back(each.name);
    throw Error(fmt::format("{} has no option \"{}\" (it has: {}){}", backend.base_name, option,
                            names.empty() ? "none" : join(names, ", "),
                            did_you_mean(option, names)));
  }
  if (!found->choices.empty() && std::ranges::count(found->choices, value) == 0) {
    throw Error(fmt::format("option \"{}\" of {} cannot be \"{}\" (it takes: {}){}", option,
                            backend.base_name, value, join(found->choices, ", "),
                            did_you_mean(value, found->choices)));
  }
  found->value = value;
  if (found->unpacks && value != found->default_value) backend.pack = 1;
  if (found->keeps_float64) {
    backend.rules.substitutes[Dtype::float64] = {Dtype::float32};
    if (value != found->default_value) backend.rules.substitutes.erase(Dtype::float64);
  }
}

Backend with_option(Backend backend, const std::string& option, const std::string& value) {
  set_option(backend, option, value);
  backend.name = full_name(backend);
  return backend;
}

std::vector<std::string> names_of(const std::vector<Backend>& backends) {
  std::vector<std::string> names;
  for (const Backend& backend : backends) names.push_back(backend.name);
  return names;
}

std::string full_name(const Backend& backend) {
  std::vector<std::string> changed;
  for (const BackendOption& option : backend.options) {
    if (option.value != option.default_value) changed.push_back(option.name + "=" + option.value);
  }
  return backend.base_name + (changed.empty() ? "" : "[" + join(changed, ",") + "]") +
         (backend.environment.empty() ? "" : "@" + backend.environment);
}

Json to_wire(const Backend& backend) {
  Json options = Json::object();
  for (const BackendOption& option : backend.options) options[option.name] = option.value;
  return {{"runtime", backend.runtime},
          {"device", backend.device},
          {"precision", backend.precision},
          {"options", options}};
}

}  // namespace opcliff
