#pragma once

#include <cstdint>
#include <iterator>
#include <utility>

namespace opcliff {

/// SplitMix64: small, and the same on every platform, which <random>'s distributions are not.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
  }

  /// From `low` to `high`, both included.
  int64_t between(int64_t low, int64_t high) {
    const uint64_t span = static_cast<uint64_t>(high) - static_cast<uint64_t>(low) + 1;
    return static_cast<int64_t>(static_cast<uint64_t>(low) + (span == 0 ? bits() : bits() % span));
  }

  /// In [0, 1).
  double unit() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }

  bool chance(double probability) { return unit() < probability; }

  /// One element of a range that is not empty.
  template <class Range>
  auto pick(const Range& range) {
    return *std::next(std::begin(range), between(0, std::ssize(range) - 1));
  }

  template <class Range>
  void shuffle(Range& range) {
    for (size_t left = std::size(range); left > 1; --left)
      std::swap(range[left - 1], range[bits() % left]);
  }

 private:
  uint64_t state_;
};

}  // namespace opcliff
