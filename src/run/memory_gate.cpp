#include "run/memory_gate.h"

namespace opcliff {

MemoryGate::Pass::Pass(MemoryGate& gate, double share) : gate_(gate), share_(share) {
  std::unique_lock lock(gate.mutex_);
  const uint64_t turn = gate.asked_++;
  gate.changed_.wait(lock, [&] {
    return turn == gate.entered_ && (gate.inside_ == 0 || gate.taken_ + share <= 1);
  });
  ++gate.entered_;
  ++gate.inside_;
  gate.taken_ += share;
  gate.changed_.notify_all();
}

MemoryGate::Pass::~Pass() {
  const std::scoped_lock lock(gate_.mutex_);
  --gate_.inside_;
  gate_.taken_ -= share_;
  gate_.changed_.notify_all();
}

}  // namespace opcliff
