#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/session.h"
#include "gate/known_failures.h"
#include "report/terminal.h"
#include "support/text.h"

namespace opcliff {
namespace {

struct AcceptFlags {
  std::string store, known, run = "latest";
  std::vector<std::string> fail_on;
  bool check = false;

  explicit AcceptFlags(const Flags& flags) {
    flags.text("store", store, "STORE",
               "A store or a --results file (default: .opcliff/store.sqlite)");
    flags.required("--known", known, "FILE",
                   "The known-failures file, which is made if there is none");
    flags.text("--run", run, "RUN", "latest, previous, all, or a run's number (default: latest)");
    flags.list("--fail-on", fail_on, "The verdicts to accept");
    flags.toggle("--check", check,
                 "Write nothing; exit status 1 if there are new failures, or the run is not whole");
  }
};

int accept(const AcceptFlags& given) {
  const fs::path store = OutputFlags{given.store}.store_path();
  refuse_overwriting({store}, {{"--known", given.known}});
  KnownFailures known(given.check || fs::exists(given.known) ? given.known : "");
  const Snapshot run = read_snapshot(store, given.run);
  for (const std::string& note : run.notes) warn(note);
  const auto [added, removed] = known.update(run, verdicts_in(given.fail_on));
  if (!given.check) write_file(given.known, known.text());
  std::string text;
  for (const std::string& line : added) text += "new    " + line + "\n";
  for (const std::string& line : removed) text += "fixed  " + line + "\n";
  print(stdout,
        text + fmt::format("{}: {} new, {} fixed{}\n", given.known, with_commas(std::ssize(added)),
                           with_commas(std::ssize(removed)), given.check ? "; not written" : ""));
  return given.check && !(added.empty() && run.notes.empty()) ? 1 : 0;
}

}  // namespace

Action define_accept(const Flags& flags) {
  return [given = std::make_shared<AcceptFlags>(flags)] { return accept(*given); };
}

}  // namespace opcliff
