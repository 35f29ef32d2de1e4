#include "run/memory_gate.h"

#include <algorithm>

namespace opcliff {

bool MemoryGate::lets_in(std::list<Visitor>::iterator visitor) {
  Share all;
  Share lasting;
  bool is_outstayed = false;
  for (const Visitor& each : inside_) {
    all = {all.host + each.share.host, all.device + each.share.device};
    if (seconds_since(each.entered) < seconds_of_a_stay_) continue;
    lasting = {lasting.host + each.share.host, lasting.device + each.share.device};
    is_outstayed = true;
  }
  const auto fits_beside = [](const Visitor& each, Share taken) {
    const auto fits = [](double own, double others) {
      return own == 0 || others == 0 || own + others <= 1;
    };
    return fits(each.share.host, taken.host) && fits(each.share.device, taken.device);
  };
  const auto must_wait_long = [&](const Visitor& each) {
    return is_outstayed && !fits_beside(each, lasting);
  };
  return fits_beside(*visitor, all) && std::all_of(waiting_.begin(), visitor, must_wait_long);
}

MemoryGate::Pass::Pass(MemoryGate& gate, Share share) : gate_(gate) {
  std::unique_lock lock(gate.mutex_);
  own_ = gate.waiting_.insert(gate.waiting_.end(), {share});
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
