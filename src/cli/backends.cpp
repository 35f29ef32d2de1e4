#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/session.h"
#include "report/terminal.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

struct BackendsFlags {
  std::string name, environment;
};

std::string facts_text(const Facts& facts) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : facts) parts.push_back(name + " " + value);
  return join(parts, ", ");
}

/// Starts the backend, as nothing less shows that it works. Gives its device, or sets `problem`.
Facts try_out(Session& session, Backend& backend) {
  if (!backend.problem.empty()) return {};
  try {
    return session.runner.pool().probe(backend);
  } catch (const Error& error) {
    backend.problem = replace_all(error.what(), backend.name + " is not available: ", "");
    return {};
  }
}

int show_one(Session& session, const std::string& name) {
  const Backend backend = session.registry.resolve(name);
  const Facts device = session.runner.pool().probe(backend);
  std::string text = fmt::format("{}: {}\n  versions  {}\n", backend.name, backend.title,
                                 facts_text(backend.versions));
  if (!device.empty()) text += fmt::format("  device    {}\n", facts_text(device));
  if (!backend.options.empty())
    text += fmt::format("\noptions, as {}[name=value]:\n", backend.base_name);
  for (const BackendOption& option : backend.options) {
    text += fmt::format("  {}={}\n      {}{}\n", option.name, option.value, option.help,
                        option.choices.empty() ? "" : " (" + join(option.choices, ", ") + ")");
  }
  print(stdout, text);
  return 0;
}

int show_all(Session& session, const std::string& environment) {
  // Backends that differ in nothing but their names share a line.
  struct Row {
    std::string runtime, detail;
    std::vector<std::string> names;
    bool runs;
  };
  std::vector<Row> rows;
  for (Backend& backend : session.registry.all(environment)) {
    // A command backend has nothing to try until it is given a command.
    const bool needs_options =
        std::ranges::count(backend.options, "command", &BackendOption::name) > 0;
    Facts facts = needs_options ? Facts() : try_out(session, backend);
    Facts versions = backend.versions;
    for (const char* common : {"python", "numpy", "c++"}) versions.erase(common);
    std::string detail = facts_text(versions) + (facts.empty() ? "" : "; " + facts_text(facts));
    if (!backend.problem.empty()) detail = backend.problem;
    auto row = std::ranges::find_if(rows, [&](const Row& each) {
      return each.runtime == backend.runtime && each.detail == detail;
    });
    if (row == rows.end())
      row = rows.insert(row, {backend.runtime, detail, {}, backend.problem.empty()});
    row->names.push_back(backend.name);
  }
  for (const bool runs : {true, false}) {
    print(stdout, runs ? "Available\n" : "\nNot available\n");
    for (const Row& row : rows) {
      if (row.runs != runs) continue;
      print(stdout,
            fmt::format("  {}\n      {}\n", join(row.names, " "), one_line(row.detail, 400)));
    }
  }
  print(stdout, "\n`opcliff backends NAME` shows a backend's options.\n");
  return 0;
}

}  // namespace

Action define_backends(const Flags& flags) {
  auto given = std::make_shared<BackendsFlags>();
  flags.text("name", given->name, "NAME", "Show this backend's options");
  flags.text("--env", given->environment, "PATH", "List another virtual environment's backends");
  return [given] {
    Session session({}, EngineFlags().settings());
    return given->name.empty() ? show_all(session, given->environment)
                               : show_one(session, given->name);
  };
}

Action define_list_presets(const Flags& /*flags*/) {
  return [] {
    Session session({}, EngineFlags().settings());
    std::set<std::string> names;
    for (const Backend& backend : session.registry.all()) {
      if (backend.problem.empty()) names.insert(backend.name);
    }
    for (const std::string& name : names) print(stdout, name + "\n");
    return 0;
  };
}

}  // namespace opcliff
