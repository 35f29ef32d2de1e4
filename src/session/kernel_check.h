#pragma once

#include "session/session.h"

namespace opcliff {

/// What the user has said of a kernel.
struct KernelOptions {
  /// As a step's. See `kernel_path`.
  std::string path;
  /// Empty for that of the example.
  std::string device;
  std::vector<std::string> assumptions, may_overwrite;
  Demands demands;
  double budget_seconds = 60;
};

struct OpenedKernel {
  /// It has the kernel's space.
  Backend backend;
  /// What a reader of the summary should know about how results are judged.
  std::vector<std::string> remarks;
};

/// Loads the kernel, and learns its valid inputs. Throws Error.
OpenedKernel open_kernel(Session& session, const KernelOptions& options, const Say& say);

}  // namespace opcliff
