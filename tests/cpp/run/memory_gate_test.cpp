#include "run/memory_gate.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

namespace opcliff {
namespace {

TEST(MemoryGate, LetsInTogetherWhatFitsAndAloneWhatDoesNot) {
  MemoryGate gate;
  {
    const MemoryGate::Pass first(gate, 0.5);
    const MemoryGate::Pass second(gate, 0.5);
    EXPECT_TRUE(second.is_shared());
  }
  EXPECT_FALSE(MemoryGate::Pass(gate, 3).is_shared());
}

TEST(MemoryGate, NeverHoldsMoreThanTheWhole) {
  MemoryGate gate;
  std::atomic<int> eighths = 0;
  std::vector<std::thread> threads;
  for (const int share : {1, 3, 4, 5, 8}) {
    threads.emplace_back([&, share] {
      for (int turn = 0; turn < 200; ++turn) {
        const MemoryGate::Pass pass(gate, share / 8.0);
        EXPECT_LE(eighths += share, 8);
        std::this_thread::yield();
        eighths -= share;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace opcliff
