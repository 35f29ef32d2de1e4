#pragma once

#include "worker/pool.h"

namespace opcliff {

/// A user's kernel, its reference and their example.
struct KernelFile {
  /// Of a large input, it has only the first values, and those are flat.
  Case example;
  /// That of the example, if none was asked for.
  std::string device;
  /// The reference's weights whose gradients and changes cannot be compared.
  std::vector<std::string> unshared;
  /// Those that both have, and that hold one value throughout.
  std::vector<std::string> uniform;
  /// The lines that the file gives for `--assume`.
  std::vector<std::string> assumptions;
  /// The most that any of Triton's autotuners has, of those that loading the file has defined.
  int64_t configurations = 0;
};

/// A step's path for what the user has named: "file:PATH::FUNCTION", or a file in KernelBench's
/// form. Throws Error.
std::string kernel_path(const std::string& given);

/// Runs the user's code. Throws Error with the cause of any failure.
KernelFile read_kernel(WorkerPool& pool, const std::string& python, const std::string& path,
                       const std::string& device);

}  // namespace opcliff
