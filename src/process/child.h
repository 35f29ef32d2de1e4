#pragma once

#include <map>
#include <memory>
#include <variant>

#include "process/backtrace.h"
#include "process/channel.h"
#include "process/guardian.h"
#include "support/clock.h"

namespace opcliff {

/// How a child ended.
struct Death {
  enum class Cause : uint8_t { exited, signalled, timeout, memory };
  Cause cause = Cause::exited;
  int status = 0;  ///< The exit status or the signal.
  Backtrace backtrace;
};

/// The socket and the two pipes that connect a child to the engine. It gets `output` as descriptors
/// 1 and 2, `control` as 3 and `report`, for its backtrace, as 4.
struct Wiring {
  struct Ends {
    Fd control, output, report;
  };
  Wiring();
  Ends ours, theirs;
};

/// A child process that leads its own session. Destroying this kills the child and all of its
/// descendants. One thread at a time may use it.
class Child {
 public:
  /// Starts a program, with `environment` laid over this process's. Throws Error.
  static std::unique_ptr<Child> spawn(const Guardian& guardian,
                                      const std::vector<std::string>& command,
                                      const std::map<std::string, std::string>& environment = {});

  /// Takes charge of a process that has become a child of this one.
  Child(const Guardian& guardian, pid_t pid, Wiring::Ends ends);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  void send(std::string_view text, std::vector<int> files = {});

  /// The child's next message, or how it ended. It is killed at `deadline`, or when it and its
  /// descendants hold more than `memory_limit` bytes. Throws Interrupted.
  std::variant<Message, Death> wait(Clock::time_point deadline, int64_t memory_limit = INT64_MAX);

  pid_t pid() const { return pid_; }
  bool alive() const { return !reaped_; }
  /// The end of what it has printed since the last call.
  std::string take_output();
  /// What it, or a program that it started, has reported of a crash since the last call.
  Backtrace take_backtrace();

 private:
  void listen(std::chrono::milliseconds at_most);
  bool has_exited() const;
  bool over_memory(int64_t limit);
  Death stop_hung();
  Death end(Death::Cause cause);
  int reap();

  const Guardian& guardian_;
  pid_t pid_;
  Channel channel_;
  Fd output_pipe_, report_pipe_;
  std::string output_, report_;
  bool reaped_ = false;
  std::vector<pid_t> family_;
  Clock::time_point next_census_, next_weighing_;
  int64_t memory_kills_;
};

}  // namespace opcliff
