// The engine on a cluster's worker. Each line of standard input is a request: "offer", "run" or
// "hunt". Its answer is lines of JSON, and then an empty one.

#include "session/agent.h"

#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <thread>

#include "cluster/batches.h"
#include "compat/overrides.h"
#include "report/terminal.h"
#include "session/remote_hunt.h"
#include "support/interrupt.h"

namespace opcliff {
namespace {

void send_line(const Json& event) { print(stdout, dump(event) + "\n"); }

/// Stops the work under way once standard input is closed, as when the Dask worker is killed.
void stop_with_input() {
  std::thread([] {
    pollfd input{STDIN_FILENO, POLLHUP, 0};
    while (::poll(&input, 1, -1) <= 0) {
    }
    ::kill(::getpid(), SIGTERM);
  }).detach();
}

}  // namespace

void serve_cluster(const EngineOptions& options, const std::string& from_client) {
  const Json more = Json::parse(from_client);
  Settings settings = options.settings();
  settings.seed = more.at("seed");
  settings.timeout_seconds = more.at("timeout");
  settings.samples = more.at("samples");
  settings.repeats = more.at("repeats");
  settings.differences = more.at("differences");
  settings.allow_all_zero = more.at("allow_all_zero");
  settings.pack = more.at("pack");
  const Overrides overrides("", more.at("overrides"));
  // The client's choice holds here too, since the client's variable is what `--resume` goes by.
  const std::string shortcuts = more.at("shortcuts");
  shortcuts.empty() ? ::unsetenv("OPCLIFF_SHORTCUTS")
                    : ::setenv("OPCLIFF_SHORTCUTS", shortcuts.c_str(), 1);
  Session session(options, settings);
  std::string broken;
  session.pool().on_broken_shortcuts = [&](const std::string& problem) { broken = problem; };
  stop_with_input();

  std::map<std::string, Backend> backends;
  const auto backend_named = [&](const std::string& name) -> const Backend& {
    if (!backends.contains(name)) backends.emplace(name, overrides.resolve(session.registry, name));
    return backends.at(name);
  };
  const auto answer = [&](const Json& request) {
    const Backend& backend = backend_named(request.at("backend"));
    const Json environment = session.environment_of(backend);
    if (request.at("do") == "offer") return send_line(offer_json(backend, environment));
    send_line({{"environment", environment}});
    if (request.at("do") == "hunt") return answer_hunt(request, session, backend, send_line);
    answer_batch(request, session.runner, backend,
                 request.contains("baseline") ? &backend_named(request["baseline"]) : nullptr,
                 send_line);
  };
  for (std::string line; std::getline(std::cin, line);) {
    try {
      const Json request = Json::parse(line);
      answer(request);
      if (!broken.empty() && request.at("do") != "offer") send_line({{"broken_shortcuts", broken}});
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& problem) {
      send_line({{"error", problem.what()}});
    }
    print(stdout, "\n");
  }
}

}  // namespace opcliff
