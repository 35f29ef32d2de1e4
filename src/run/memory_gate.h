#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "support/clock.h"

namespace opcliff {

/// Lets large cases run side by side while their shares of a memory come to at most 1. They
/// enter in the order in which they ask, so that one which needs it all is not kept waiting for
/// ever. But while a case outstays the others, as one that hangs does, any that fits may enter.
/// Those that can wait let all the others go first.
class MemoryGate {
 public:
  explicit MemoryGate(double seconds_of_a_stay = 3) : seconds_of_a_stay_(seconds_of_a_stay) {}

 private:
  struct Visitor {
    double share;
    bool can_wait;
    Clock::time_point entered;
  };

 public:
  /// Waits until there is room, and holds that room until it is destroyed.
  class Pass {
   public:
    Pass(MemoryGate& gate, double share, bool can_wait = false);
    ~Pass();
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;

   private:
    MemoryGate& gate_;
    std::list<Visitor>::iterator own_;
  };

 private:
  bool lets_in(std::list<Visitor>::iterator visitor);

  const double seconds_of_a_stay_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Visitor> waiting_, inside_;
};

}  // namespace opcliff
