#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "process/installation.h"
#include "run/opinfo.h"

namespace opcliff {

class Guardian;
class Worker;

/// Importing PyTorch's samples changes torch's global state, so they are drawn in a worker that
/// runs no case. It starts on first use, and ends with this object. Only Interrupted is ever
/// thrown.
class WorkerOpInfo : public OpInfo {
 public:
  WorkerOpInfo(const Guardian& guardian, Installation installation, std::string python);
  ~WorkerOpInfo() override;

  const std::vector<Entry>& entries() override;
  std::vector<Case> samples(const Entry& entry, uint64_t seed, int count) override;
  /// A note for the user, if `entries` has failed.
  std::string problem();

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
