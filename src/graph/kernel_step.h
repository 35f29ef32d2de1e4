#pragma once

#include "graph/case.h"

// A case of `opcliff kernel` has one step. Its module's path names a kernel and a reference: a
// backend calls the first, and eager PyTorch the second. The module's keywords are the settings
// below.
namespace opcliff {

/// The kernel's own name for each argument.
inline constexpr const char* kParameters = "parameters";
/// The places of the arguments that a suite cannot hold, which are taken from the example.
inline constexpr const char* kObjects = "objects";
/// The reference's operators cannot be followed, so it is called as one, on this device.
inline constexpr const char* kOpaque = "opaque";
/// The inputs that the kernel may use as scratch space. "upstream" stands for those gradients.
inline constexpr const char* kMayOverwrite = "may_overwrite";
/// The weights of both modules that get random values, in place of the one value that a new norm's
/// hold. A facet of the name `kWeights` sets it.
inline constexpr const char* kVaried = "varied";
inline constexpr const char* kWeights = "weights";
/// Which of their configurations Triton's autotuners take, from 1. Without it, they time them all.
/// A facet of this name sets it.
inline constexpr const char* kConfiguration = "configuration";
/// Which memory holds zeros in place of poison: "around" the tensors, or "unwritten".
inline constexpr const char* kClean = "clean";

bool tests_a_kernel(const Case& c);

/// Null if the case has no kernel, or that has no such setting.
const Arg* kernel_setting(const Case& c, std::string_view name);
/// Whether that setting is a list which holds the item.
bool setting_lists(const Case& c, std::string_view name, const Arg& item);
Case with_kernel_setting(Case c, const std::string& name, Arg value);

/// The place among the step's arguments of the parameter with this name.
std::optional<size_t> place_of_parameter(const Case& c, const std::string& name);

/// The arguments as Python, with `example[2]` for one that is taken from the example.
std::string kernel_arguments_text(const Case& c,
                                  const std::function<std::string(const std::string&)>& name_of);

}  // namespace opcliff
