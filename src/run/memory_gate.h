#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace opcliff {

/// Lets large cases run side by side while their shares of the memory come to at most 1. They enter
/// in the order in which they ask, so that one which needs it all is not kept waiting for ever.
class MemoryGate {
 public:
  /// Waits until there is room, and holds that room until it is destroyed.
  class Pass {
   public:
    Pass(MemoryGate& gate, double share);
    ~Pass();
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;

    bool is_shared() const { return share_ < 1; }

   private:
    MemoryGate& gate_;
    double share_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t asked_ = 0, entered_ = 0;
  int inside_ = 0;
  double taken_ = 0;
};

}  // namespace opcliff
