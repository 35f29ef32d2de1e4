#include "run/memory_gate.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

namespace opcliff {
namespace {

TEST(MemoryGate, LetsInTogetherWhatFitsAndAloneWhatDoesNot) {
  MemoryGate gate;
  std::atomic<bool> large_entered = false;
  std::thread large;
  {
    const MemoryGate::Pass first(gate, 0.5);
    const MemoryGate::Pass second(gate, 0.5);
    large = std::thread([&] {
      const MemoryGate::Pass pass(gate, 3);
      large_entered = true;
    });
    std::this_thread::yield();
    EXPECT_FALSE(large_entered);
  }
  large.join();
  EXPECT_TRUE(large_entered);
}

TEST(MemoryGate, LetsOthersPastOneThatWaitsForACaseThatHangs) {
  MemoryGate gate(0.01);
  std::atomic<bool> large_entered = false;
  std::thread large;
  {
    const MemoryGate::Pass hanging(gate, 0.25);
    large = std::thread([&] {
      const MemoryGate::Pass pass(gate, 1);
      large_entered = true;
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    const MemoryGate::Pass small(gate, 0.25);
    EXPECT_FALSE(large_entered);
  }
  large.join();
}

TEST(MemoryGate, LetsOthersPastOneThatCanWait) {
  MemoryGate gate(1000);
  std::atomic<bool> large_entered = false;
  std::thread large;
  {
    const MemoryGate::Pass first(gate, 0.25);
    large = std::thread([&] {
      const MemoryGate::Pass pass(gate, 1, /*can_wait=*/true);
      large_entered = true;
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    const MemoryGate::Pass urgent(gate, 0.25);
    EXPECT_FALSE(large_entered);
  }
  large.join();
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
