#pragma once

#include <nlohmann/json.hpp>

#include <array>
#include <functional>

#include "process/child.h"
#include "process/installation.h"
#include "run/executor.h"
#include "worker/errors.h"

namespace opcliff {

/// The tensors of one request. A large one is already in shared memory, whose descriptor is sent;
/// the small ones are copied into one file.
class Parcel {
 public:
  /// Returns the JSON by which the worker finds the tensor: its type, its file's index and its
  /// offset.
  Json add(const Tensor& tensor);
  /// The descriptors to send. Nothing can be added afterwards.
  std::vector<int> seal();

 private:
  std::vector<std::shared_ptr<Memory>> files_ = {nullptr};
  std::vector<std::pair<Tensor, size_t>> small_;
  size_t small_size_ = 0;
};

struct Reply {
  /// Set if the worker raised or died. The verdict is what that would mean of a backend.
  std::optional<Outcome> failure;
  /// The kind of exception that it raised, such as "malformed" or "unavailable". See errors.h.
  std::string error_kind;
  /// See Execution.
  std::vector<size_t> affected_outputs;
  Json body;
  std::vector<Tensor> tensors;
  /// Seconds spent before the run stage, and in it.
  double build_seconds = 0, run_seconds = 0;
};

/// The tensors that a reply places in its files. Throws if one does not lie within them.
std::vector<Tensor> tensors_in(const Json& body, std::vector<Fd>& files);

/// A Python process that answers requests, one at a time.
class Worker {
 public:
  static std::unique_ptr<Worker> spawn(const Guardian& guardian, const Installation& installation,
                                       const std::string& python);
  explicit Worker(std::unique_ptr<Child> child) : child_(std::move(child)), pid_(child_->pid()) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// A copy of this worker, or null if this one has died.
  std::unique_ptr<Worker> fork(const Guardian& guardian);

  void send(const Json& request, std::vector<int> files = {});
  /// Waits for the reply. A failure is put down to `stage`, until the worker announces another.
  Reply receive(const Budget& budget, Stage stage = Stage::exporting);
  Reply call(const Json& request, const Budget& budget, std::vector<int> files = {},
             Stage stage = Stage::exporting) {
    send(request, std::move(files));
    return receive(budget, stage);
  }

  pid_t pid() const { return pid_; }
  bool usable() const { return child_ != nullptr; }
  /// How many cases it has been given. At 0, nothing can have corrupted it.
  int uses = 0;
  /// It is not to be used again.
  bool spent = false;
  /// How its shortcuts through private APIs failed. Empty if it has reported no such thing.
  std::string broken_shortcuts;
  /// Answers a yes-or-no question that the worker asks in the middle of a request.
  std::function<bool(const Json&)> on_question = should_retry_without_shortcuts;

 private:
  Outcome failure_from(const Death& death, Stage stage, const Budget& budget);
  Outcome failure_from(const Json& error, Stage stage);

  std::unique_ptr<Child> child_;
  pid_t pid_;
};

/// Describes a worker's failure to start, as the text of an Error.
std::string start_up_problem(const Outcome& failure);

}  // namespace opcliff
