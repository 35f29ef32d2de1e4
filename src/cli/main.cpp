#include <csignal>

#include "cli/commands.h"
#include "report/terminal.h"
#include "support/interrupt.h"

int main(int argc, char** argv) {
  using namespace opcliff;
  const std::vector<Command> commands = {
      {"run", "Give a verdict for every case of a suite on every backend", define_run},
      {"explain", "Turn one failing case into a minimal script and a bug report", define_explain},
      {"hunt", "Search generated cases, and explain each distinct fault", define_hunt},
      {"check", "Give a verdict for a model, and find the smallest part of it at fault",
       define_check},
      {"kernel", "Find the inputs on which your own kernel and its reference differ",
       define_kernel},
      {"lint", "Match a model against known faults, without running the target", define_lint},
      {"harvest", "Write a model's distinct operators and fused pairs as a suite", define_harvest},
      {"report", "Render a run as a page, Markdown, CSV or JUnit XML", define_report},
      {"compare", "Show what changed between two runs, and between their environments",
       define_compare},
      {"merge", "Join shards into one run", define_merge},
      {"accept", "Bring a known-failures file up to date with a run", define_accept},
      {"agent", nullptr, define_agent},
      {"backends", "Show what is installed; for the rest, what is missing", define_backends},
      {"install", "Make the environment of a backend that needs its own", define_install},
      {"selftest", "Prove that isolation, limits and each backend work here", define_selftest},
      {"list-presets", "Print the names of the backends that are installed", define_list_presets},
      {"list-tests", "Print a suite's test ids", define_list_tests},
      {"validate-yaml", "Check a suite and its operators' names", define_validate_yaml},
  };
  catch_interrupts();
  // A full disk or a closed pipe is an error to report, not a reason to die.
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);
  try {
    const int status = dispatch(commands, {argv + 1, argv + argc});
    check_standard_output();
    return status;
  } catch (const Interrupted&) {
    print(stderr, "interrupted\n");
    return 130;
  } catch (const std::exception& error) {
    print_error(error.what());
    return 2;
  }
}
