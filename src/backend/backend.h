#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backend/rules.h"
#include "support/json.h"

namespace opcliff {

struct KernelSpace;

using Facts = std::map<std::string, std::string>;

struct BackendOption {
  std::string name;
  std::string value;
  std::string default_value;
  /// Empty for free text.
  std::vector<std::string> choices;
  /// It is the optimisation level, and its choices go from least to most.
  bool level = false;
  std::string help;
  /// A value other than the default can choose another device, and so turns packing off.
  bool unpacks = false;
  /// Each other choice names a part of the runtime, and switches it off.
  bool parts = false;
  /// At any value but the default, the backend no longer takes float64 as float32.
  bool keeps_float64 = false;
};

/// Where a fault is filed.
struct Project {
  std::string name, tracker;
  /// The template in `reports` that has the headings of its issue form.
  std::string layout;

  bool operator==(const Project&) const = default;
};

/// A runtime on a device at a precision, with its options, in one Python environment.
struct Backend {
  /// As the user wrote it: `onnx_cpu_fp32[optimization=none]@old`.
  std::string name;
  /// That, without the options and the environment.
  std::string base_name;
  /// What follows the `@`, if anything.
  std::string environment;
  std::string python;

  std::string runtime, title, device, precision;
  std::vector<BackendOption> options;
  /// Options whose choices reach different kernels.
  std::vector<std::string> varied;
  /// The names of this backend with each other choice of those, where the user has made none.
  std::vector<std::string> variants;
  bool hunts_variants = true;
  bool custom = false;
  bool accelerator = false;
  bool cacheable = false;
  /// It reads an input where it lies, so that a periodic one takes no memory.
  bool maps_inputs = false;
  /// It starts from torch.export, which fixes every Python number but, perhaps, an integer.
  bool exports = false;
  bool takes_integers = false;
  /// It takes and gives torch tensors, which may have gradients.
  bool has_autograd = false;
  int pack = 1;
  Rules rules;
  /// Of Python, torch, and the runtime's packages.
  Facts versions;
  /// Patterns for the environment variables that can change its results, beside PyTorch's own.
  std::vector<std::string> variables;
  /// If not empty: why it cannot run here, and what to do about that.
  std::string problem;
  /// The problem is a failure, rather than a device or package that is missing.
  bool broken = false;
  /// On this platform it converts a model, and cannot run it.
  bool only_converts = false;
  /// A loaded model keeps what a call writes to its buffers.
  bool keeps_state = true;
  /// The extension of the files that it can run as they are, such as ".onnx".
  std::string artifact;
  /// Whose each stage is, by a finding's `culprit`, where that is known.
  std::map<std::string, Project> projects;
  /// It takes the cases of `opcliff kernel`, and no others.
  bool runs_kernels = false;
  /// If set, a case outside it is `invalid`. See space/kernel_space.h.
  std::shared_ptr<const KernelSpace> space;

  /// Whether it quantises each case first.
  bool quantises() const { return precision == "int8"; }
  /// The precision in which PyTorch's own backends run the floats that this one does.
  std::string float_precision() const { return quantises() ? "fp32" : precision; }
};

/// A backend's share of a repro script.
struct BackendSource {
  /// Defines `load_backend(model, inputs)`.
  std::string source;
  /// It takes a float32 model, whatever its precision.
  bool takes_float32 = false;
  /// A model's writes to its inputs take effect on it.
  bool writes_inputs = false;
  /// For a kernel: defines the class `Guards`. Empty if the script is to do without.
  std::string guards;
  /// For a kernel: defines `choose_configuration(number)`.
  std::string tuning;
};

/// Sets an option, and leaves the name. Throws Error on an unknown option or value.
void set_option(Backend& backend, const std::string& option, const std::string& value);
/// The backend with one option changed, under a name that says so.
Backend with_option(Backend backend, const std::string& option, const std::string& value);
std::vector<std::string> names_of(const std::vector<Backend>& backends);
/// The base name, the options that are not at their defaults, and the environment.
std::string full_name(const Backend& backend);

/// What a worker needs to make the adapter.
Json to_wire(const Backend& backend);

}  // namespace opcliff
