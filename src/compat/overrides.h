#pragma once

#include <nlohmann/json.hpp>

#include "worker/registry.h"

namespace opcliff {

/// opdiff's backend overrides: {backend: {group: {key: value}}}.
class Overrides {
 public:
  /// From a JSON or YAML file, from JSON text, or from neither. Throws Error.
  Overrides(const std::string& file, const std::string& text);

  /// The backend of that name, with its overrides applied. Throws Error.
  Backend resolve(Registry& registry, const std::string& name) const;

  std::string text() const { return dump(by_backend_); }

 private:
  Json by_backend_ = Json::object();
};

}  // namespace opcliff
