#pragma once

#include "run/runner.h"
#include "space/kernel_space.h"

namespace opcliff {

struct KernelOrder {
  /// A large input may have only its first values, and those flat.
  Case example;
  /// The lines of `--assume`.
  std::vector<std::string> assumptions;
  /// What any one case may take.
  double most_seconds = 4;
  /// There is time for giant cases without an accelerator.
  bool is_long = false;
  /// The same backend for float32 products that round to TF32, if the device has that.
  std::optional<Backend> tf32;
  /// See kVaried.
  std::vector<std::string> uniform_weights;
  /// The number of options of kConfiguration, if the example has that setting.
  int64_t configurations = 0;
};

/// Works out a kernel's valid inputs. Only the reference says what is valid; the kernel is run to
/// choose a small case that it takes, and to see how its time grows. Gives the backend to search
/// with, whose `space` is set. Throws Error if either side rejects the example.
Backend learn_kernel(Runner& runner, const Backend& backend, const KernelOrder& order);

}  // namespace opcliff
