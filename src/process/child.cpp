#include "process/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <mutex>

#include "process/crash_reports.h"
#include "process/system.h"
#include "support/error.h"
#include "support/interrupt.h"

extern char** environ;

namespace opcliff {
namespace {

using namespace std::chrono_literals;

constexpr auto kTick = 20ms;
constexpr size_t kOutputKept = 16 << 10;
constexpr size_t kReportKept = 256 << 10;

/// Held while spawning, and while a new descriptor is not yet close-on-exec, so that no child
/// inherits another child's pipes.
std::mutex descriptor_mutex;

/// Reads the pipe, and keeps the last `kept` bytes in `tail`. It reads at most 2 MiB a call, so
/// that a child that prints without end cannot keep the caller from its deadline.
void drain(Fd& pipe, std::string& tail, size_t kept) {
  std::array<char, 1 << 16> chunk;
  for (int round = 0; pipe && round < 32; ++round) {
    const ssize_t count = ::read(pipe.get(), chunk.data(), chunk.size());
    if (count == 0) pipe.reset();
    if (count <= 0) return;
    tail.append(chunk.data(), static_cast<size_t>(count));
    if (tail.size() > kept) tail.erase(0, tail.size() - kept);
  }
}

std::vector<std::string> merged_environment(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!changes.contains(std::string(*entry, std::strcspn(*entry, "=")))) {
      entries.emplace_back(*entry);
    }
  }
  for (const auto& [name, value] : changes) entries.push_back(name + "=" + value);
  return entries;
}

std::vector<char*> pointers(std::vector<std::string>& words) {
  std::vector<char*> list;
  for (std::string& word : words) list.push_back(word.data());
  list.push_back(nullptr);
  return list;
}

}  // namespace

Wiring::Wiring() {
  const std::scoped_lock lock(descriptor_mutex);
  std::array<int, 2> ends{};
  const auto keep = [&](int status, Fd& our, Fd& their) {
    if (status != 0) throw_errno("open a channel to a worker");
    our = make_private(Fd(ends[0]));
    their = make_private(Fd(ends[1]));
    make_nonblocking(our);
  };
  keep(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), ours.control, theirs.control);
  keep(::pipe(ends.data()), ours.output, theirs.output);
  keep(::pipe(ends.data()), ours.report, theirs.report);
}

std::unique_ptr<Child> Child::spawn(const Guardian& guardian,
                                    const std::vector<std::string>& command,
                                    const std::map<std::string, std::string>& environment) {
  Wiring wiring;
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_adddup2(&actions, wiring.theirs.output.get(), 1);
  ::posix_spawn_file_actions_adddup2(&actions, wiring.theirs.output.get(), 2);
  ::posix_spawn_file_actions_adddup2(&actions, wiring.theirs.control.get(), 3);
  ::posix_spawn_file_actions_adddup2(&actions, wiring.theirs.report.get(), 4);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes,
                             static_cast<short>(POSIX_SPAWN_SETSID | spawn_close_flag()));

  std::vector<std::string> words = command;
  std::vector<std::string> variables = merged_environment(environment);
  pid_t pid = -1;
  std::unique_lock lock(descriptor_mutex);
  const int failure = ::posix_spawnp(&pid, words.at(0).c_str(), &actions, &attributes,
                                     pointers(words).data(), pointers(variables).data());
  lock.unlock();
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    errno = failure;
    throw_errno("start " + words[0]);
  }
  return std::make_unique<Child>(guardian, pid, std::move(wiring.ours));
}

Child::Child(const Guardian& guardian, pid_t pid, Wiring::Ends ends)
    : guardian_(guardian),
      pid_(pid),
      channel_(std::move(ends.control)),
      output_pipe_(std::move(ends.output)),
      report_pipe_(std::move(ends.report)),
      memory_kills_(system_memory_kills()) {
  guardian_.watch(pid_);
}

Child::~Child() {
  if (!reaped_) reap();
}

void Child::send(std::string_view text, std::vector<int> files) {
  channel_.send(text, std::move(files));
}

std::variant<Message, Death> Child::wait(Clock::time_point deadline, int64_t memory_limit) {
  while (true) {
    throw_if_interrupted();
    // Check for an exit before reading, so that a message sent just before death is not lost.
    const bool exited = has_exited();
    if (auto message = channel_.pump()) return std::move(*message);
    if (exited) return end(Death::Cause::exited);
    if (over_memory(memory_limit)) return end(Death::Cause::memory);
    if (Clock::now() >= deadline) return stop_hung();
    listen(channel_.fd() < 0 ? 2ms : kTick);
  }
}

void Child::listen(std::chrono::milliseconds at_most) {
  const auto events = static_cast<short>(channel_.sending() ? POLLIN | POLLOUT : POLLIN);
  std::array<pollfd, 3> lines = {{{channel_.fd(), events, 0},
                                  {output_pipe_.get(), POLLIN, 0},
                                  {report_pipe_.get(), POLLIN, 0}}};
  ::poll(lines.data(), lines.size(), static_cast<int>(at_most.count()));
  if (lines[1].revents != 0) drain(output_pipe_, output_, kOutputKept);
  if (lines[2].revents != 0) drain(report_pipe_, report_, kReportKept);
}

/// Leaves the child unreaped, so that its id cannot be reused before its process group is killed.
bool Child::has_exited() const {
  siginfo_t info{};
  return ::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

bool Child::over_memory(int64_t limit) {
  const auto now = Clock::now();
  if (limit == INT64_MAX || now < next_weighing_) return false;
  if (now >= next_census_) {
    family_ = family_of(pid_);
    next_census_ = now + 300ms;
  }
  const bool over = uses_more_than(family_, limit);
  // Measuring a large process's memory is slow and stalls it, so wait longer after a slow
  // measurement.
  next_weighing_ = now + std::clamp<Clock::duration>(4 * (Clock::now() - now), kTick, 500ms);
  return over;
}

/// Sends SIGABRT so that the child writes a backtrace, and kills it after at most 250 ms.
Death Child::stop_hung() {
  ::kill(pid_, SIGABRT);
  for (const auto grace = Clock::now() + 250ms; !has_exited() && Clock::now() < grace;) {
    channel_.pump();
    listen(5ms);
  }
  return end(Death::Cause::timeout);
}

Death Child::end(Death::Cause cause) {
  const int status = reap();
  Death death{cause, 0, take_backtrace()};
  if (cause != Death::Cause::exited) return death;
  if (WIFEXITED(status)) {
    death.status = WEXITSTATUS(status);
  } else if (WTERMSIG(status) == SIGKILL && system_memory_kills() > memory_kills_) {
    death.cause = Death::Cause::memory;
  } else {
    death.cause = Death::Cause::signalled;
    // A library's own handler may turn the first signal into an abort.
    const bool turned = WTERMSIG(status) == SIGABRT && death.backtrace.signal != 0;
    death.status = turned ? death.backtrace.signal : WTERMSIG(status);
    static CrashReports reports(crash_report_folder(), 10s);
    if (death.status != SIGKILL) reports.complete(death.backtrace, pid_);
  }
  return death;
}

int Child::reap() {
  const std::vector<pid_t> family = kill_family(pid_);
  guardian_.release(pid_);
  int status = 0;
  ::waitpid(pid_, &status, 0);
  // Where orphans become this process's children, they are reaped here; elsewhere this fails.
  for (size_t i = 1; i < family.size(); ++i) ::waitpid(family[i], nullptr, 0);
  reaped_ = true;
  return status;
}

std::string Child::take_output() {
  drain(output_pipe_, output_, kOutputKept);
  return std::exchange(output_, {});
}

Backtrace Child::take_backtrace() {
  drain(report_pipe_, report_, kReportKept);
  return parse_backtrace(std::exchange(report_, {}));
}

}  // namespace opcliff
