#include "process/child.h"

#include <gmock/gmock.h>
#include <sys/socket.h>

#include <csignal>

#include "support/error.h"
#include "support/memory.h"

namespace opcliff {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class ChildTest : public testing::Test {
 protected:
  Death run(const std::string& script, double seconds = 60) {
    const auto child = Child::spawn(guardian, {"sh", "-c", script}, {{"GREETING", "hello"}});
    Death death = std::get<Death>(child->wait(after(seconds)));
    output = child->take_output();
    return death;
  }

  Guardian guardian;
  std::string output;
};

TEST_F(ChildTest, KeepsTheStatusAndTheOutput) {
  const Death death = run("echo $GREETING; echo there >&2; exit 3");
  EXPECT_EQ(death.cause, Death::Cause::exited);
  EXPECT_EQ(death.status, 3);
  EXPECT_EQ(output, "hello\nthere\n");
}

TEST_F(ChildTest, KeepsTheSignal) {
  const Death death = run("kill -SEGV $$");
  EXPECT_EQ(death.cause, Death::Cause::signalled);
  EXPECT_EQ(signal_name(death.status), "SIGSEGV");
}

TEST_F(ChildTest, AnEndlessFloodStillMeetsItsDeadline) {
  EXPECT_EQ(run("trap '' TERM ABRT; yes", 0.3).cause, Death::Cause::timeout);
  EXPECT_LE(output.size(), 16U << 10U);
}

TEST_F(ChildTest, AGrandchildThatHoldsThePipesDoesNotHideTheDeath) {
  EXPECT_EQ(run("sleep 1000 & exit 1").status, 1);
}

// POSIX lets `posix_spawn` report it either way, and under qemu it is the status.
TEST_F(ChildTest, AMissingProgramIsAnErrorOrStatus127) {
  try {
    const auto child = Child::spawn(guardian, {"/no/such/program"});
    EXPECT_EQ(std::get<Death>(child->wait(after(60))).status, 127);
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), HasSubstr("start /no/such/program"));
  }
}

TEST(Channel, CarriesALongMessageWithItsFiles) {
  Wiring wiring;
  Channel sender(std::move(wiring.ours.control));
  Channel receiver(std::move(wiring.theirs.control));
  const auto memory = Memory::shared(1);
  *memory->data() = std::byte{42};
  const std::string text(3'000'000, 'x');
  sender.send(text, {memory->fd()});
  std::optional<Message> message;
  while (!(message = receiver.pump())) sender.pump();
  EXPECT_EQ(message->text, text);
  ASSERT_EQ(message->files.size(), 1U);
  EXPECT_EQ(*Memory::adopt(std::move(message->files[0]))->data(), std::byte{42});
}

TEST(Channel, ClosesOnNonsense) {
  Wiring wiring;
  Channel channel(std::move(wiring.ours.control));
  ASSERT_EQ(::send(wiring.theirs.control.get(), "garbage", 7, 0), 7);
  EXPECT_FALSE(channel.pump());
  EXPECT_EQ(channel.fd(), -1);
}

TEST(Backtrace, NamesFramesAndKeepsTheFaultingThread) {
  const Backtrace trace = parse_backtrace(
      "@signal 11\n@frame 1a\t/lib/libc.so.6\tabort\n@frame 2b\t/x/libk.so\t_ZN1k4bindEv\n"
      "@frame 3c\t/x/libk.so\t\nThread 0x1 (most recent call first):\n  File \"other.py\"\n"
      "Current thread 0x2 (most recent call first):\n  File \"mine.py\"\n");
  EXPECT_EQ(trace.signal, SIGSEGV);
  EXPECT_THAT(telling_frames(trace.native),
              ElementsAre("k::bind() (libk.so+0x2b)", "libk.so+0x3c"));
  EXPECT_THAT(trace.python, ElementsAre(HasSubstr("mine.py")));
}

TEST(Backtrace, LeavesOutTheInterpreterOfAnyBuild) {
  for (const std::string interpreter :
       {"/usr/lib/libpython3.12.so.1.0", "/usr/bin/python3.12",
        "/Library/Frameworks/Python.framework/Versions/3.12/Python"}) {
    std::string report = "@signal 6\n";
    for (int i = 0; i < 60; ++i) report += "@frame 1\t" + interpreter + "\teval\n";
    report += "@frame 2\t/opt/bin/python/libtorch_python.dylib\tcall\n";
    const Backtrace trace = parse_backtrace(report);
    EXPECT_EQ(trace.native.size(), 5U) << interpreter;
    EXPECT_THAT(trace.native.back(), HasSubstr("libtorch_python"));
  }
}

TEST(Backtrace, LooksPastApplesWaysOfAborting) {
  EXPECT_EQ(faulting_function({"__pthread_kill (libsystem_kernel.dylib+0x1)",
                               "__assert_rtn (libsystem_c.dylib+0x2)",
                               "MTLReportFailure.cold.1 (Metal+0x3)", "reduce (MPSNDArray+0x4)"}),
            "reduce");
}

}  // namespace
}  // namespace opcliff
