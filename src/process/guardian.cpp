#include "process/guardian.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <set>

#include "process/channel.h"
#include "process/system.h"
#include "support/error.h"

namespace opcliff {
namespace {

[[noreturn]] void guard(const Fd& lifeline, const fs::path& scratch) {
  // Start a new session, so that signals to the engine's process group or terminal miss the
  // guardian.
  ::setsid();
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) (void)std::signal(signal, SIG_IGN);
  std::set<pid_t> groups;
  pid_t word = 0;
  while (::recv(lifeline.get(), &word, sizeof(word), MSG_WAITALL) == sizeof(word)) {
    if (word > 0) {
      groups.insert(word);
    } else {
      groups.erase(-word);
    }
  }
  for (const pid_t group : groups) kill_family(group);
  // A dying worker may still add a file while the folder is being emptied.
  std::error_code failure;
  for (int attempt = 0; attempt < 20; ++attempt) {
    fs::remove_all(scratch, failure);
    if (!failure) break;
    ::usleep(20'000);
  }
  ::_exit(0);
}

/// Turns core dumps off, as crashes are routine here; and raises the limit on open files, as each
/// shared tensor holds a descriptor. Children inherit both limits.
void set_process_limits() {
  rlimit limit{};
  ::getrlimit(RLIMIT_CORE, &limit);
  limit.rlim_cur = 0;
  ::setrlimit(RLIMIT_CORE, &limit);
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 10240));
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

std::vector<pid_t> kill_family(pid_t leader) {
  ::kill(-leader, SIGSTOP);  // No new child may start while they are listed.
  std::vector<pid_t> family = family_of(leader);
  ::kill(-leader, SIGKILL);
  for (const pid_t member : family) ::kill(member, SIGKILL);
  return family;
}

Guardian::Guardian() {
  set_process_limits();
  adopt_orphans();
  (void)std::signal(SIGCHLD, SIG_DFL);  // If it is ignored, exit statuses are thrown away.
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) throw_errno("open a socket pair");
  lifeline_ = make_private(Fd(ends[0]));
  const Fd far_end = make_private(Fd(ends[1]));
  pid_ = ::fork();
  if (pid_ < 0) throw_errno("start a process");
  if (pid_ == 0) {
    lifeline_.reset();
    guard(far_end, scratch());
  }
}

Guardian::~Guardian() {
  lifeline_.reset();
  ::waitpid(pid_, nullptr, 0);
}

void Guardian::tell(pid_t word) const {
  ::send(lifeline_.get(), &word, sizeof(word), MSG_NOSIGNAL);
}

}  // namespace opcliff
