#pragma once

#include <map>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "process/guardian.h"
#include "process/installation.h"

namespace opcliff {

/// A backend for each runtime, device and precision in a worker's reply to `describe`. Each starts
/// as a copy of `common`.
std::vector<Backend> backends_in(const Json& description, const Backend& common);

/// Turns names into backends. It asks each Python environment once what it has, which takes a
/// tenth of a second, as nothing is imported.
class Registry {
 public:
  /// `environments` gives names to virtual environments or Python programs, for use after `@`.
  Registry(const Guardian& guardian, Installation installation, Facts environments = {});

  /// Every built-in backend and entry point of an environment, whether it can run or not.
  std::vector<Backend> all(const std::string& environment = "");

  /// `<runtime>_<device>_<precision>`, `file:PATH::FUNCTION` or an entry point's name; then
  /// `[option=value,...]` and `@environment`, if wanted. Throws Error if there is no such
  /// backend, or it cannot run here.
  Backend resolve(const std::string& name);

  /// The same runtime on its other devices and at its other precisions, where those can run.
  std::vector<Backend> relatives(const Backend& backend);

  /// Makes the environment of a backend that pip cannot put beside the others, and gives its
  /// folder. Throws Error.
  fs::path install(const std::string& name, const std::string& environment = "");

 private:
  const std::vector<Backend>& describe(const std::string& environment, const std::string& file);
  std::string python_of(const std::string& environment) const;

  const Guardian& guardian_;
  Installation installation_;
  Facts environments_;
  std::map<std::pair<std::string, std::string>, std::vector<Backend>> described_;
};

}  // namespace opcliff
