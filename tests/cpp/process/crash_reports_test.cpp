#include "process/crash_reports.h"

#include <gmock/gmock.h>

#include <future>
#include <thread>

namespace opcliff {
namespace {

using namespace std::chrono_literals;

// A stand-in, written from Apple's description of the format.
constexpr const char* kReport = R"({"bug_type": "309"}
    {"pid": 7, "faultingThread": 1, "usedImages": [{"name": "MPSCore"}], "threads": [{"frames": []},
     {"frames": [{"imageIndex": 0, "imageOffset": 16, "symbol": "bind"}]}]})";

TEST(CrashReports, ReadsTheFaultingThreadOfItsOwnProcess) {
  EXPECT_THAT(ips_frames(kReport, 7), testing::ElementsAre("bind (MPSCore+0x10)"));
  EXPECT_TRUE(ips_frames(kReport, 8).empty());
  EXPECT_TRUE(ips_frames("cut sho", 7).empty());
}

TEST(CrashReports, WaitsForAReportThatComesLate) {
  const TempFolder folder;
  const auto late = std::async(std::launch::async, [&] {
    std::this_thread::sleep_for(200ms);
    write_file(folder.path() / "Python.ips", kReport);
  });
  Backtrace trace;
  CrashReports(folder.path(), 10min).complete(trace, 7);
  late.wait();
  EXPECT_THAT(trace.native, testing::ElementsAre("bind (MPSCore+0x10)"));
}

TEST(CrashReports, KeepsFramesThatNameACaller) {
  const TempFolder folder;
  write_file(folder.path() / "Python.ips", kReport);
  Backtrace trace{.native = {"inner", "outer"}};
  CrashReports(folder.path(), 0ms).complete(trace, 7);
  EXPECT_EQ(trace.native.size(), 2U);
}

}  // namespace
}  // namespace opcliff
