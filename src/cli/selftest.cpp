#include "selftest/selftest.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "report/progress.h"
#include "report/terminal.h"
#include "report/wording.h"
#include "session/session.h"
#include "support/text.h"
#include "worker/environment.h"

namespace opcliff {
namespace {

struct SelftestFlags {
  std::vector<std::string> backends;
  std::string output = "opcliff-selftest.json";
  EngineOptions engine;
};

/// The file is for a public bug report, and a backend may print anything.
void make_public(Json& json) {
  if (json.is_string()) {
    json = without_private_paths(without_secrets(json));
  } else if (json.is_structured()) {
    for (Json& item : json) make_public(item);
  }
}

int selftest(const SelftestFlags& flags) {
  refuse_overwriting({}, {{"--output", flags.output}});
  const auto began = Clock::now();
  Session session(flags.engine);
  Selftest test(session.guardian, session.installation, session.registry, session.workers);
  {
    Progress progress(0);
    progress.set_activity("testing");
    test.run(flags.backends, [&](const Check& check) {
      const size_t most = check.state == Check::State::failed ? 2000 : 160;
      progress.print_above(fmt::format("{:6}  {:25}  {}\n", name(check.state),
                                       escape_controls(check.name), one_line(check.message, most)));
    });
  }
  Json record = test.record();
  make_public(record);
  write_file(flags.output, record.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
  const auto count = [&](Check::State state) {
    return std::ranges::count(test.checks(), state, &Check::state);
  };
  print(stdout, fmt::format("\n{} ok, {} failed, {} absent in {:.0f} s\n{} has the details, to "
                            "attach to a bug report\n",
                            count(Check::State::ok), count(Check::State::failed),
                            count(Check::State::absent), seconds_since(began),
                            escape_controls(flags.output)));
  return test.passed() ? 0 : 1;
}

}  // namespace

Action define_selftest(const Flags& flags) {
  auto given = std::make_shared<SelftestFlags>();
  flags.list("--backends", given->backends,
             "Backends to try (default: each installed runtime, on each device)");
  flags.text("--output", given->output, "FILE", "The report (default: opcliff-selftest.json)");
  add_process_flags(flags, given->engine);
  return [given] { return selftest(*given); };
}

}  // namespace opcliff
