#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "graph/case.h"
#include "run/installation.h"

namespace opcliff {

class Guardian;
class Worker;

/// The samples with which PyTorch tests its own operators, as cases. Safe from any thread.
///
/// Importing them changes torch's global state, so they are drawn in a worker that runs no case.
/// It starts on first use, and ends with this object. Only Interrupted is ever thrown.
class OpInfo {
 public:
  struct Entry {
    /// Such as "nn.functional.conv2d" or "div.floor_rounding".
    std::string name;
    /// The operator that it is about, such as "aten::conv2d.default".
    std::vector<std::string> ops;
  };

  OpInfo(const Guardian& guardian, Installation installation, std::string python);
  ~OpInfo();

  /// Empty if this Python has no working OpInfo; `problem` then says why.
  const std::vector<Entry>& entries();
  /// A note for the user, if `entries` has failed.
  std::string problem();

  /// Up to `count` cases, the same for the same arguments and version of torch. The seed picks the
  /// dtype, the samples and their values. An id reads "opinfo:add/float32/<seed>/<sample>".
  std::vector<Case> samples(const Entry& entry, uint64_t seed, int count);

 private:
  Worker& worker();

  const Guardian& guardian_;
  Installation installation_;
  std::string python_;
  std::mutex mutex_;
  std::unique_ptr<Worker> worker_;
  bool listed_ = false;
  std::vector<Entry> entries_;
  std::string problem_;
};

}  // namespace opcliff
