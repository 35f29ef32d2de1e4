#pragma once

#include "graph/case.h"

namespace opcliff {

/// The samples with which PyTorch tests its own operators, as cases. Safe from any thread.
class OpInfo {
 public:
  struct Entry {
    /// Such as "nn.functional.conv2d" or "div.floor_rounding".
    std::string name;
    /// The operator that it is about, such as "aten::conv2d.default".
    std::vector<std::string> ops;
  };

  virtual ~OpInfo() = default;

  /// Empty if PyTorch's samples cannot be had.
  virtual const std::vector<Entry>& entries() = 0;
  /// Up to `count` cases, the same for the same arguments and version of torch. The seed picks the
  /// dtype, the samples and their values. An id reads "opinfo:add/float32/<seed>/<sample>".
  virtual std::vector<Case> samples(const Entry& entry, uint64_t seed, int count) = 0;
};

}  // namespace opcliff
