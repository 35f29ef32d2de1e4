#include "selftest/checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/clock.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr double kHangSeconds = 2;

/// Runs one check's cases. An unexpected result is an Error that says what came instead.
class Examiner {
 public:
  Examiner(Runner& runner, const Suite& cases) : runner_(runner), cases_(cases) {}

  Task task(const std::string& id, const Backend& backend) const {
    return {select_tests(cases_.tests, {id}).at(0).sides.at(0), &backend, Task::Mode::probe};
  }

  Result expect(const Task& task, std::initializer_list<Verdict> verdicts) {
    runner_.run_serially({&task, 1},
                         {[&](size_t, Result result) { results_.push_back(std::move(result)); }});
    const Result& result = results_.back();
    if (std::ranges::count(verdicts, result.verdict) > 0) return result;
    throw Error(fmt::format("expected {}, and got {}{}", name(*verdicts.begin()),
                            name(result.verdict),
                            result.message.empty() ? "" : ": " + headline(result)));
  }

  /// Runs and times one check. `work` returns the message for a success, and throws Error on a
  /// failure.
  Check check(std::string name, const std::function<std::string()>& work) {
    Check check{std::move(name)};
    const auto began = Clock::now();
    try {
      check.message = work();
      check.state = Check::State::ok;
    } catch (const Error& problem) {
      check.message = problem.what();
    }
    check.results = std::exchange(results_, {});
    check.seconds = seconds_since(began);
    return check;
  }

 private:
  Runner& runner_;
  const Suite& cases_;
  std::vector<Result> results_;
};

std::string describe_backtraces(const std::optional<Result>& crash) {
  if (!crash) throw Error("there was no crash to look at");
  // Three frames at least: the faulting function, and its callers in ctypes.
  if (crash->backtrace.size() < 3) {
    throw Error(fmt::format("a crash left {}; the crash library did not catch it, or cannot unwind",
                            plural(std::ssize(crash->backtrace), "native frame")));
  }
  if (!contains(join(crash->python_backtrace, "\n"), "drills.py"))
    throw Error("a crash left no Python frame of the code that caused it");
  return fmt::format("{} native and {} Python frames", crash->backtrace.size(),
                     crash->python_backtrace.size());
}

}  // namespace

std::string_view name(Check::State state) {
  constexpr std::array kNames = {"ok", "failed", "absent"};
  return kNames.at(static_cast<size_t>(state));
}

void check_safeguards(Runner& runner, const Suite& cases, const Backend& drills,
                      const std::function<void(Check)>& done) {
  Examiner examiner(runner, cases);
  const auto drill = [&](const char* which, const char* id, Verdict verdict, double seconds = 1e9) {
    const Backend backend = with_option(drills, "drill", which);
    Task task = examiner.task(id, backend);
    task.seconds = seconds;
    return examiner.expect(task, {verdict});
  };
  done(examiner.check("shared memory", [&] {
    drill("none", "large", Verdict::pass);
    const Mismatch found = drill("damage", "large", Verdict::wrong).mismatch.value_or(Mismatch());
    if (found.bad != 1 || found.last != numel(found.shape) - 1)
      throw Error("one damaged element was not found at its place: " + describe(found));
    return "a large result passes, and one damaged element is found";
  }));
  std::optional<Result> crash;
  done(examiner.check("isolation", [&] {
    crash = drill("crash", "good", Verdict::crash);
    if (crash->signal != "SIGSEGV") throw Error("a bad address gave " + crash->message);
    drill("none", "good", Verdict::pass);
    return "a SIGSEGV is a verdict, and the next case runs";
  }));
  done(examiner.check("backtraces", [&] { return describe_backtraces(crash); }));
  done(examiner.check("time limit", [&] {
    drill("hang", "good", Verdict::hang, kHangSeconds);
    return fmt::format("a hang is ended after {} s", kHangSeconds);
  }));
  done(examiner.check("memory limit", [&] {
    drill("swell", "good", Verdict::out_of_memory);
    return fmt::format("a worker is ended beyond {}", bytes_text(kDrillMemory));
  }));
}

Check check_giant_inputs(Runner& runner, const Suite& cases, const Backend& backend) {
  Examiner examiner(runner, cases);
  return examiner.check("giant inputs", [&] {
    examiner.expect(examiner.task("giant", backend), {Verdict::pass});
    return "a mapped input is read to its end";
  });
}

Check check_backend(Runner& runner, const Suite& cases, const Backend& backend) {
  Examiner examiner(runner, cases);
  return examiner.check(backend.name, [&] {
    const Task good = examiner.task("good", backend);
    const Verdict verdict =
        examiner.expect(good, {Verdict::pass, Verdict::fallback, Verdict::converted}).verdict;
    if (verdict == Verdict::converted) return "it converts, but cannot run on this platform";
    Task bad = examiner.task("other", backend);
    bad.baseline = &backend;
    bad.baseline_case = good.c;
    examiner.expect(bad, {Verdict::wrong});
    return verdict == Verdict::pass ? "a right result passes, and a wrong one fails"
                                    : "it runs, but left so small a case to the CPU";
  });
}

}  // namespace opcliff
