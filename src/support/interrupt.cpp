#include "support/interrupt.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <initializer_list>

namespace opcliff {
namespace {

std::atomic<bool> stop_requested = false;
std::atomic<time_t> first_request = 0;
std::atomic<Clock::time_point> stop_time = Clock::time_point::max();

void on_signal(int /*signal*/) {
  const time_t now = std::time(nullptr);
  time_t first = 0;
  // One key press can arrive twice: from the terminal, and passed on by a parent.
  if (!first_request.compare_exchange_strong(first, now) && now - first > 1) ::_exit(130);
  stop_requested = true;
}

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction earlier{};
    ::sigaction(signal, nullptr, &earlier);
    const bool under_nohup = signal == SIGHUP && earlier.sa_handler == SIG_IGN;
    if (!under_nohup) ::sigaction(signal, &action, nullptr);
  }
}

bool interrupted() { return stop_requested; }

void throw_if_interrupted() {
  if (interrupted() || Clock::now() > stop_time.load()) throw Interrupted();
}

void clear_interrupt() { stop_requested = false; }

InterruptAfter::InterruptAfter(Clock::time_point time) { stop_time = time; }

InterruptAfter::~InterruptAfter() { stop_time = Clock::time_point::max(); }

}  // namespace opcliff
