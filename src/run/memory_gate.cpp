#include "run/memory_gate.h"

#include <algorithm>

namespace opcliff {

bool MemoryGate::lets_in(std::list<Visitor>::iterator visitor) {
  double all = 0;
  double lasting = 0;
  for (const Visitor& each : inside_) {
    all += each.share;
    if (seconds_since(each.entered) >= seconds_of_a_stay_) lasting += each.share;
  }
  const auto fits_beside = [](const Visitor& each, double taken) {
    return each.share == 0 || taken == 0 || each.share + taken <= 1;
  };
  const auto must_wait_long = [&](const Visitor& each) { return !fits_beside(each, lasting); };
  return fits_beside(*visitor, all) && std::all_of(waiting_.begin(), visitor, must_wait_long);
}

MemoryGate::Pass::Pass(MemoryGate& gate, double share, bool can_wait) : gate_(gate) {
  std::unique_lock lock(gate.mutex_);
  const auto place =
      can_wait ? gate.waiting_.end() : std::ranges::find(gate.waiting_, true, &Visitor::can_wait);
  own_ = gate.waiting_.insert(place, {share, can_wait});
  while (!gate.lets_in(own_)) gate.changed_.wait_until(lock, after(gate.seconds_of_a_stay_ / 4));
  own_->entered = Clock::now();
  gate.inside_.splice(gate.inside_.end(), gate.waiting_, own_);
  gate.changed_.notify_all();
}

MemoryGate::Pass::~Pass() {
  const std::scoped_lock lock(gate_.mutex_);
  gate_.inside_.erase(own_);
  gate_.changed_.notify_all();
}

}  // namespace opcliff
