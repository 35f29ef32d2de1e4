#include "process/crash_reports.h"

#include <thread>

#include "support/interrupt.h"

namespace opcliff {

std::vector<std::string> CrashReports::look(pid_t process) const {
  // An older report may be of another process with the same id.
  const auto recently = fs::file_time_type::clock::now() - std::chrono::minutes(1);
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder_, ignored)) {
    if (entry.path().extension() != ".ips" || entry.last_write_time(ignored) < recently) continue;
    auto frames = ips_frames(read_if_present(entry.path()), process);
    if (!frames.empty()) return frames;
  }
  return {};
}

void CrashReports::complete(Backtrace& backtrace, pid_t process) {
  constexpr int kMostMisses = 2;
  if (folder_.empty() || backtrace.native.size() > 1) return;
  const auto began = std::chrono::steady_clock::now();
  std::vector<std::string> frames = look(process);
  while (frames.empty() && misses_ < kMostMisses &&
         std::chrono::steady_clock::now() - began < patience_) {
    throw_if_interrupted();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    frames = look(process);
  }
  if (frames.empty()) {
    ++misses_;
  } else {
    misses_ = 0;
    backtrace.native = std::move(frames);
  }
}

}  // namespace opcliff
