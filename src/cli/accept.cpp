#include <fmt/format.h>

#include "cli/commands.h"
#include "gate/evidence.h"
#include "gate/known_failures.h"
#include "report/terminal.h"
#include "session/run_files.h"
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
                 "Write nothing; exit status 1 on a new failure, or if the run is not whole or "
                 "compared nothing");
  }
};

/// Why the run cannot show that nothing new fails.
std::vector<std::string> doubts_about(const Snapshot& run, const KnownFailures& known) {
  std::vector<std::string> doubts = run.notes;
  if (const std::string missing = missing_shards(run.runs); !missing.empty())
    doubts.push_back("this is part of a run: " + missing);
  if (run.results.empty()) doubts.emplace_back("the run has no results");
  const auto is_known = [&](const Result& result) { return known.expects(result); };
  for (const std::string& backend : backends_without_evidence(run, is_known))
    doubts.push_back("nothing was compared on " + backend);
  return doubts;
}

int accept(const AcceptFlags& given) {
  const fs::path store = OutputOptions{given.store}.store_path();
  refuse_overwriting({store}, {{"--known", given.known}});
  KnownFailures known(given.check || fs::exists(given.known) ? given.known : "");
  const Snapshot run = read_snapshot(store, given.run);
  const auto [added, removed] = known.update(run, verdicts_in(given.fail_on));
  const std::vector<std::string> doubts = doubts_about(run, known);
  for (const std::string& doubt : doubts) warn(doubt);
  if (!given.check && (!known.has_comments() || !added.empty() || !removed.empty()))
    write_file(given.known, known.text());
  std::string text;
  for (const std::string& line : added) text += "new    " + line + "\n";
  for (const std::string& line : removed) text += "fixed  " + line + "\n";
  print(stdout,
        text + fmt::format("{}: {} new, {} fixed{}\n", given.known, with_commas(std::ssize(added)),
                           with_commas(std::ssize(removed)), given.check ? "; not written" : ""));
  return given.check && !(added.empty() && doubts.empty()) ? 1 : 0;
}

}  // namespace

Action define_accept(const Flags& flags) {
  return [given = std::make_shared<AcceptFlags>(flags)] { return accept(*given); };
}

}  // namespace opcliff
