#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "cli/commands.h"
#include "report/progress.h"
#include "report/terminal.h"
#include "session/session.h"
#include "support/text.h"

namespace opcliff {
namespace {

struct BackendsFlags {
  std::string name, environment;
  bool probe = false;
};

std::string listed_facts(const Facts& facts) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : facts) parts.push_back(name + " " + value);
  return join(parts, ", ");
}

/// Starts each backend, as nothing less shows that it works; the runtimes side by side.
std::vector<Facts> try_out(Session& session, std::vector<Backend>& backends) {
  std::vector<std::future<std::vector<Facts>>> answers;
  for (auto first = backends.begin(); first != backends.end();) {
    const auto end = std::find_if(
        first, backends.end(), [&](const Backend& each) { return each.runtime != first->runtime; });
    answers.push_back(std::async(std::launch::async, [&session, alike = std::span(first, end)] {
      // A command backend has nothing to try until it is given a command.
      return alike[0].runtime == "command" ? std::vector<Facts>(alike.size())
                                           : session.pool().probe(alike);
    }));
    first = end;
  }
  std::vector<Facts> devices;
  for (auto& answer : answers) std::ranges::move(answer.get(), std::back_inserter(devices));
  return devices;
}

int show_one(Session& session, const std::string& name) {
  Backend backend = session.registry.resolve(name);
  const Facts device = session.pool().probe({&backend, 1})[0];
  std::string text = fmt::format("{}: {}\n  versions  {}\n", backend.name, backend.title,
                                 listed_facts(backend.versions));
  if (!backend.problem.empty()) text += fmt::format("  problem   {}\n", backend.problem);
  if (!device.empty()) text += fmt::format("  device    {}\n", listed_facts(device));
  if (!backend.options.empty())
    text += fmt::format("\noptions, as {}[name=value]:\n", backend.base_name);
  for (const BackendOption& option : backend.options) {
    text += fmt::format("  {}={}\n      {}{}\n", option.name, option.value, option.help,
                        option.choices.empty() ? "" : " (" + join(option.choices, ", ") + ")");
  }
  print(stdout, text);
  return backend.problem.empty() ? 0 : 2;
}

constexpr const char* kAvailable = "Available";
constexpr const char* kUntried = "Installed, if this machine has the device";
constexpr const char* kUnavailable = "Not available";

int show_all(Session& session, const BackendsFlags& given) {
  // Backends that differ in nothing but their names share a line.
  struct Line {
    std::string_view heading;
    std::string runtime, detail;
    std::vector<std::string> names;
  };
  std::vector<Line> lines;
  std::vector<Backend> backends = session.registry.all(given.environment);
  std::vector<Facts> devices(backends.size());
  if (given.probe) {
    Progress progress(0);
    progress.set_activity("starting each backend");
    devices = try_out(session, backends);
  }
  for (size_t i = 0; i < backends.size(); ++i) {
    const Backend& backend = backends[i];
    const Facts& facts = devices[i];
    Facts versions = backend.versions;
    for (const char* common : {"python", "numpy", "c++"}) versions.erase(common);
    const bool untried = !given.probe && backend.accelerator && !backend.only_converts;
    Line own{untried ? kUntried : kAvailable, backend.runtime, listed_facts(versions)};
    if (!facts.empty()) own.detail += "; " + listed_facts(facts);
    if (backend.only_converts) own.detail += "; it only converts here";
    if (!backend.problem.empty()) own = {kUnavailable, backend.runtime, backend.problem};
    auto line = std::ranges::find_if(lines, [&](const Line& each) {
      return each.heading == own.heading && each.runtime == own.runtime &&
             each.detail == own.detail;
    });
    if (line == lines.end()) line = lines.insert(line, std::move(own));
    line->names.push_back(backend.name);
  }
  for (const std::string_view heading : {kAvailable, kUntried, kUnavailable}) {
    if (heading == kUntried && given.probe) continue;
    std::string text = fmt::format("{}\n", heading);
    for (const Line& line : lines) {
      if (line.heading == heading)
        text += fmt::format("  {}\n      {}\n", join(line.names, " "), one_line(line.detail, 400));
    }
    print(stdout, text + "\n");
  }
  if (!given.probe) print(stdout, "Nothing was started. `opcliff backends --probe` tries each.\n");
  print(stdout, "`opcliff backends NAME` tries one, and shows its options.\n");
  return 0;
}

}  // namespace

Action define_backends(const Flags& flags) {
  auto given = std::make_shared<BackendsFlags>();
  flags.text("name", given->name, "NAME", "Start this backend, and show its options");
  flags.text("--env", given->environment, "PATH", "List another virtual environment's backends");
  flags.toggle("--probe", given->probe, "Start each backend, and show its device");
  return [given] {
    Session session;
    return given->name.empty() ? show_all(session, *given) : show_one(session, given->name);
  };
}

Action define_install(const Flags& flags) {
  auto given = std::make_shared<BackendsFlags>();
  flags.required("name", given->name, "NAME", "Such as litert; or webgpu, for a software adapter");
  flags.text("--env", given->environment, "PATH", "Install it for another virtual environment");
  return [given] {
    Session session;
    std::optional<Progress> progress(std::in_place, 0);
    progress->set_activity("installing " + given->name);
    const fs::path folder = session.registry.install(given->name, given->environment);
    progress.reset();
    print(stdout, fmt::format("{} is in {}\n", given->name, folder.string()));
    return 0;
  };
}

Action define_list_presets(const Flags& /*flags*/) {
  return [] {
    Session session;
    std::set<std::string> names;
    for (const Backend& backend : session.registry.all()) {
      if (backend.problem.empty()) names.insert(backend.name);
    }
    for (const std::string& name : names) print(stdout, name + "\n");
    return 0;
  };
}

}  // namespace opcliff
