#include "crash/frame_chain.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <csignal>

namespace opcliff {
namespace {

using testing::ElementsAre;

/// A stand-in for a stack of three frame records, which return to 0x100, 0x200 and 0x300.
class FrameChain : public testing::Test {
 protected:
  uintptr_t address_of(size_t record) { return std::bit_cast<uintptr_t>(&stack.at(2 * record)); }
  std::vector<uintptr_t> callers(uintptr_t link = 0, uintptr_t instruction = 0x10) {
    std::vector<uintptr_t> found(8);
    found.resize(follow_frame_chain({instruction, address_of(0), link}, found));
    return found;
  }
  void SetUp() override { stack = {address_of(1), 0x100, address_of(2), 0x200, 0, 0x300}; }

  std::array<uintptr_t, 6> stack{};
};

TEST_F(FrameChain, TheLinkRegisterCountsOnlyInALeaf) {
  EXPECT_THAT(callers(0x50), ElementsAre(0x50, 0x100, 0x200, 0x300));
  EXPECT_THAT(callers(0x100), ElementsAre(0x100, 0x200, 0x300));
  const auto function = std::bit_cast<uintptr_t>(&::execvp);
  EXPECT_THAT(callers(function + 4, function + 4), ElementsAre(0x100, 0x200, 0x300));
}

TEST_F(FrameChain, ApplesSignaturesAndMarksAreNoPartOfAnAddress) {
  stack[0] |= uintptr_t{1} << 60U;
  stack[3] |= uintptr_t{0x5a7f} << 47U;
  EXPECT_THAT(callers(), ElementsAre(0x100, 0x200, 0x300));
}

TEST_F(FrameChain, ASmashedStackEndsTheWalk) {
  for (const uintptr_t garbage : {address_of(0), address_of(2) + 1, ~uintptr_t{15}}) {
    stack[2] = garbage;
    EXPECT_THAT(callers(), ElementsAre(0x100, 0x200));
  }
}

std::array<uintptr_t, 64> seen_from_handler;

[[gnu::noinline]] uintptr_t interrupted_function() {
#if defined(__x86_64__)
  asm volatile("int3");
#else
  // The C library keeps frame records on Arm.
  (void)std::raise(SIGTRAP);
#endif
  return std::bit_cast<uintptr_t>(__builtin_return_address(0));
}

TEST_F(FrameChain, LeadsFromAnAlternateSignalStackToTheRealCallers) {
  static std::array<char, 1 << 18> alternate;
  stack_t ours{};
  stack_t earlier_stack{};
  ours.ss_sp = alternate.data();
  ours.ss_size = alternate.size();
  ASSERT_EQ(::sigaltstack(&ours, &earlier_stack), 0);
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;
  action.sa_sigaction = [](int, siginfo_t*, void* context) {
    follow_frame_chain(registers_in(context), seen_from_handler);
  };
  ::sigaction(SIGTRAP, &action, nullptr);
  const uintptr_t caller = interrupted_function();
  ::sigaltstack(&earlier_stack, nullptr);
  EXPECT_THAT(seen_from_handler, testing::Contains(caller));
}

}  // namespace
}  // namespace opcliff
