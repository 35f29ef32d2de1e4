#include <gmock/gmock.h>

#include "fake_runner.h"
#include "selftest/selftest.h"

namespace opcliff {
namespace {

using testing::HasSubstr;

const Suite kCases = parse_suite(R"(tests:
- {id: good, inputs: &x {x: {shape: [4], dtype: float32}}, graph: [{name: y, op: aten::abs, args: [$x]}]}
- {id: other, inputs: *x, graph: [{name: y, op: aten::neg, args: [$x]}]}
- {id: large, inputs: *x, graph: [{name: y, op: aten::neg, args: [$x]}]})",
                                 "cases.yaml");

Check backend_that_gives(Verdict good, Verdict bad) {
  FakeRunner runner([&](const Case& c, const Evaluation&) {
    return Outcome{c.id == "good" ? good : bad, Stage::run, "the cause"};
  });
  return check_backend(runner, kCases, {.name = "fake"});
}

TEST(Selftest, ABackendMustPassTheGoodCaseAndFailTheBad) {
  using enum Verdict;
  EXPECT_EQ(backend_that_gives(pass, wrong).state, Check::State::ok);
  EXPECT_EQ(backend_that_gives(pass, pass).state, Check::State::failed);
  EXPECT_EQ(backend_that_gives(inconclusive, wrong).state, Check::State::failed);
  EXPECT_THAT(backend_that_gives(error, wrong).message, HasSubstr("got error: the cause"));
  EXPECT_THAT(backend_that_gives(converted, converted).message, HasSubstr("cannot run"));
}

TEST(Selftest, NoSafeguardIsOkUnlessItActs) {
  FakeRunner runner([](const Case&, const Evaluation&) { return Outcome{Verdict::pass}; });
  std::vector<Check::State> states;
  check_safeguards(runner, kCases, {.options = {{"drill"}}},
                   [&](const Check& check) { states.push_back(check.state); });
  EXPECT_EQ(states, std::vector(5, Check::State::failed));
}

TEST(Selftest, TriesEachDeviceOnceAtAPrecisionThatItHas) {
  std::vector<Backend> all;
  for (const char* device : {"gpu", "ane"}) {
    for (const char* precision : {"fp32", "fp16"})
      all.push_back({.runtime = "coreml", .device = device, .precision = precision});
  }
  all.push_back({.runtime = "iree", .problem = "not installed"});
  EXPECT_THAT(one_per_device(all),
              testing::ElementsAre(testing::Field(&Backend::precision, "fp32"),
                                   testing::Field(&Backend::precision, "fp16")));
}

}  // namespace
}  // namespace opcliff
