#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "result/result.h"
#include "support/clock.h"

namespace opcliff {

/// Shows on stderr how far a command has come: a bar on a terminal, plain lines in a log.
class Progress {
 public:
  /// With a total of 0 there is no bar, only the activity and the time.
  explicit Progress(size_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Such as "starting onnx_cpu_fp32". Shown until the next result.
  void set_activity(std::string activity);
  /// The same, for what changes too often to have a line in a log each time.
  void set_status(std::string activity);
  /// Writes to standard output, clear of the bar.
  void print_above(const std::string& text);
  /// A line that stays.
  void announce(const std::string& line);
  /// A fault also gets a line in a log, unless the result is an `earlier` one.
  void add(const Result& result, bool earlier);

 private:
  void draw();
  std::string status() const;

  const size_t total_;
  const bool terminal_;
  const Clock::time_point began_ = Clock::now();
  size_t done_ = 0, faults_ = 0;
  std::string activity_;
  bool over_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::thread painter_;
};

}  // namespace opcliff
