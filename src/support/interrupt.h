#pragma once

#include <exception>

#include "support/clock.h"

namespace opcliff {

/// Thrown out of any wait on a child, or walk through a large tensor, once the program is to stop.
class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "interrupted"; }
};

/// Makes Ctrl-C, SIGTERM and SIGHUP a request to stop. A second one ends the program at once.
void catch_interrupts();
bool interrupted();
void throw_if_interrupted();
/// Clears the request to stop, so that a command can use workers to finish what it has.
void clear_interrupt();

/// While it lives, waits also throw Interrupted past this time, though `interrupted` stays false.
class InterruptAfter {
 public:
  explicit InterruptAfter(Clock::time_point time);
  ~InterruptAfter();
  InterruptAfter(const InterruptAfter&) = delete;
  InterruptAfter& operator=(const InterruptAfter&) = delete;
};

}  // namespace opcliff
