#include <gmock/gmock.h>

#include "fake_runner.h"
#include "reduce/prober.h"

namespace opcliff {
namespace {

using testing::ElementsAre;

using LengthTest = std::function<bool(int64_t)>;

/// A stand-in for a backend that is wrong for some lengths alone, and for others in a shared graph.
class SharingRunner : public FakeRunner {
 public:
  SharingRunner(const LengthTest& alone, const LengthTest& shared)
      : FakeRunner([this, alone, shared](const Case& c, const Evaluation&) {
          const bool fails = (sharing_ > 1 ? shared : alone)(c.inputs[0].spec.type.shape[0]);
          Result result{{fails ? Verdict::wrong : Verdict::pass}};
          result.packed = sharing_;
          return result;
        }) {}

  void run(std::span<const Task> tasks, const Listener& listener) override {
    sharing_ = tasks[0].shares ? static_cast<int>(tasks.size()) : 1;
    conversions += sharing_ > 1 ? 1 : static_cast<int>(tasks.size());
    FakeRunner::run(tasks, listener);
  }

  int conversions = 0;

 private:
  int sharing_ = 1;
};

class SharedProbes : public testing::Test {
 protected:
  static Case of_length(int64_t length) {
    return {"exp",
            {{"x", {{Dtype::float32, {length}}, Normal{}}}},
            {{"y", "aten::exp", {Ref{"x"}}}},
            {{"y"}}};
  }

  void start(const LengthTest& shared) {
    runner = std::make_unique<SharingRunner>([](int64_t length) { return length > 5; }, shared);
    prober = std::make_unique<Prober>(*runner, backend);
    prober->set_target({{Verdict::wrong}});
    prober->share_beside(of_length(100));
  }

  std::vector<int64_t> failing_lengths() {
    std::vector<Case> cases;
    for (int64_t length = 1; length <= 8; ++length) cases.push_back(of_length(length));
    std::vector<int64_t> failing;
    int64_t length = 0;
    evidence.clear();
    for (const Trial& trial : prober->run_carefully(cases)) {
      if (++length; trial.sign == Sign::fails) failing.push_back(length);
      if (length % 3 == 0) evidence.push_back({.trial = trial});
    }
    return failing;
  }

  std::vector<Experiment> evidence;
  Backend backend{.name = "fake"};
  std::unique_ptr<SharingRunner> runner;
  std::unique_ptr<Prober> prober;
};

TEST_F(SharedProbes, TakeOneConversion) {
  start([](int64_t length) { return length > 5; });
  EXPECT_THAT(failing_lengths(), ElementsAre(6, 7, 8));
  EXPECT_EQ(runner->conversions, 1);
  EXPECT_TRUE(prober->end_sharing(evidence));
}

TEST_F(SharedProbes, DoNotCountIfSharingHidesTheFault) {
  start([](int64_t) { return false; });
  EXPECT_THAT(failing_lengths(), ElementsAre(6, 7, 8));
}

TEST_F(SharedProbes, AreForgottenIfOneDiffersAlone) {
  for (const int64_t threshold : {2, 50}) {
    start([&](int64_t length) { return length > threshold; });
    EXPECT_NE(failing_lengths().size(), 3);
    EXPECT_FALSE(prober->end_sharing(evidence)) << threshold;
    EXPECT_THAT(failing_lengths(), ElementsAre(6, 7, 8));
  }
}

}  // namespace
}  // namespace opcliff
