// The commands that read a suite without running it.

#include <fmt/format.h>

#include "cli/commands.h"
#include "graph/libraries.h"
#include "report/terminal.h"
#include "session/session.h"
#include "support/error.h"
#include "support/text.h"
#include "worker/requests.h"

namespace opcliff {
namespace {

struct SuiteFlags {
  std::string suite;
  std::vector<std::string> ids;
  bool json = false;

  explicit SuiteFlags(const Flags& flags) {
    flags.required("suite", suite, "SUITE", "A YAML or JSON file, or a built-in suite's name");
    flags.list("--test-ids", ids, "Only these tests; a trailing * matches any ending");
  }

  std::vector<Test> tests() const { return select_tests(open_suite(suite, 0).tests, ids); }
};

std::string suggestion(const std::string& op, const OperatorHints& hints) {
  const std::vector<std::string>& overloads = hints.overloads;
  std::string hint =
      overloads.empty() ? did_you_mean(op, hints.others) : did_you_mean(op, overloads);
  if (!hint.empty()) return hint;
  return overloads.empty() ? "; it must be in torch.ops"
                           : "; its overloads are " + join(overloads, ", ");
}

int validate(const SuiteFlags& given) {
  const std::vector<Test> tests = given.tests();
  std::set<std::string> names;
  std::set<std::string> imports;
  for (const Test& test : tests) {
    for (const std::string& each : imports_of(*test.sides[0])) imports.insert(each);
    for (const OperatorUse& use : test.operators) names.insert(use.op);
  }
  if (names.empty()) return 0;
  Session session;
  const auto unknown =
      unknown_operators(session.pool(), session.installation.python, names, imports);
  std::set<std::string> places;
  for (const Test& test : tests) {
    for (const OperatorUse& use : test.operators) {
      if (!unknown.contains(use.op) || !places.insert(use.place).second) continue;
      print_error(fmt::format("{}: unknown operator \"{}\"{}", use.place, use.op,
                              suggestion(use.op, unknown.at(use.op))));
    }
  }
  return places.empty() ? 0 : 2;
}

}  // namespace

Action define_list_tests(const Flags& flags) {
  auto given = std::make_shared<SuiteFlags>(flags);
  flags.toggle("--json", given->json, "Print each id as a JSON string, which holds any character");
  return [given] {
    std::string text;
    for (const Test& test : given->tests())
      text += (given->json ? Json(test.id).dump(-1, ' ', true) : escape_controls(test.id)) + "\n";
    print(stdout, text);
    return 0;
  };
}

Action define_validate_yaml(const Flags& flags) {
  return [given = std::make_shared<SuiteFlags>(flags)] { return validate(*given); };
}

}  // namespace opcliff
