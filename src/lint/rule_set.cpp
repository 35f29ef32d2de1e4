#include "lint/rule_set.h"

#include <fmt/format.h>

#include <algorithm>

#include "finding/rewrites.h"
#include "report/terminal.h"
#include "rule/rule_names.h"
#include "session/findings.h"
#include "support/error.h"
#include "support/text.h"
#include "worker/requests.h"

namespace opcliff {
namespace {

Rule rule_of(const fs::path& folder, const Finding& finding) {
  const std::string& backend = finding.backend.name;
  Rule rule{folder.filename(),
            finding.title,
            {backend},
            {finding},
            std::string(name(finding.result.verdict))};
  // The environment is where it was found, and not a part of the target.
  if (const size_t at = backend.rfind('@'); at != std::string::npos)
    rule.targets.push_back(backend.substr(0, at));
  std::vector<std::string> versions;
  for (const auto& [package, version] : finding.backend.versions) {
    if (package != "numpy" && package != "python")
      versions.push_back(fmt::format("{} {}", package, version));
  }
  rule.versions = join(versions, ", ");
  rule.source = (folder / "report.md").string();
  rule.reported = inputs_text(finding.reduced) + ": " + headline(finding.result);
  rule.inferred = finding.conditions.empty()
                      ? "Any use of these operators."
                      : "Any case that meets the conditions that were measured.";
  const std::vector<Workaround>& workarounds = finding.workarounds;
  if (!workarounds.empty()) rule.advice = workarounds[0].advice;
  for (const Rewrite& rewrite : rewrites()) {
    if (std::ranges::count(workarounds, rewrite.advice, &Workaround::advice) > 0)
      rule.fixes.emplace_back(rewrite.id);
  }
  return rule;
}

/// Adds the slips in the names of a user's rules, and warns of names that may be slips.
void check_names_in(const std::vector<Rule>& rules, std::vector<std::string> backends,
                    Session& session, std::vector<std::string>& slips) {
  if (rules.empty()) return;
  const NameProblems problems = check_names(
      rules,
      {std::move(backends), operator_parameters(session.pool(), session.installation.python)});
  for (const std::string& doubt : problems.doubts) warn(doubt);
  slips.insert(slips.end(), problems.slips.begin(), problems.slips.end());
}

/// The built-in rules, and then the user's. Prints every slip, and then throws Error.
std::vector<Rule> all_rules(Session& session, const std::vector<std::string>& paths,
                            std::vector<std::string> backends) {
  std::vector<std::string> slips;
  std::vector<Rule> rules;
  for (const fs::path& file :
       std::set<fs::path>(fs::directory_iterator(session.installation.package / "rules"), {}))
    std::ranges::move(read_rules(file, slips), std::back_inserter(rules));
  std::vector<Rule> written;
  for (const fs::path path : paths) {
    if (!fs::is_directory(path)) {
      std::ranges::move(read_rules(path, slips), std::back_inserter(written));
      continue;
    }
    const std::map<fs::path, Finding> findings = load_findings(path);
    if (findings.size() < finding_folders(path).size())
      slips.push_back("a finding in " + path.string() + " cannot be read, so its rule is missing");
    if (findings.empty()) warn("there is no finding in " + path.string());
    for (const auto& [folder, finding] : findings) rules.push_back(rule_of(folder, finding));
  }
  check_names_in(written, std::move(backends), session, slips);
  for (const std::string& slip : slips) print_error(slip);
  if (!slips.empty())
    throw Error("the model was not linted, as the rules have " + plural(std::ssize(slips), "slip"));
  std::ranges::move(written, std::back_inserter(rules));
  return rules;
}

/// A backend that does not run here will run on another machine, whose versions are not these.
Facts versions_of(Session& session, const std::string& target, Facts given) {
  const std::string base = target.substr(0, target.find_first_of("[@"));
  const size_t at = target.rfind('@');
  const bool has_environment = at != std::string::npos && !target.starts_with("file:");
  for (const Backend& each : session.registry.all(has_environment ? target.substr(at + 1) : "")) {
    if (each.base_name == base && each.problem.empty())
      given.insert(each.versions.begin(), each.versions.end());
  }
  return given;
}

}  // namespace

RuleSet rules_for(Session& session, const std::vector<std::string>& targets,
                  const std::vector<std::string>& paths, const Facts& versions) {
  std::vector<std::string> names;
  for (const Backend& backend : session.registry.all()) names.push_back(backend.name);
  std::vector<std::string> backends = names;
  backends.insert(backends.end(), targets.begin(), targets.end());
  std::vector<Rule> rules = all_rules(session, paths, backends);
  std::map<std::string, Facts> spellings;
  for (const std::string& target : targets) {
    const std::string base = target.substr(0, target.find_first_of("[@"));
    spellings[target] = spellings[base] = versions_of(session, target, versions);
    const auto is_for_it = [&](const Rule& rule) {
      return std::ranges::count(rule.targets, target) > 0;
    };
    if (std::ranges::count(names, base) == 0 && !target.starts_with("file:") &&
        std::ranges::none_of(rules, is_for_it)) {
      const std::string hint = did_you_mean(base, names);
      throw Error(fmt::format("there is no backend \"{}\"{}", base,
                              hint.empty() ? "; `opcliff backends` lists them" : hint));
    }
  }
  RuleSet set;
  for (Rule& rule : rules) {
    const auto is_for = [&](const auto& target) { return rule.is_for(target.first); };
    const auto target = std::ranges::find_if(
        spellings, [&](const auto& each) { return is_for(each) && rule.holds_in(each.second); });
    if (target == spellings.end()) {
      set.for_other_versions += std::ranges::any_of(spellings, is_for) ? 1 : 0;
      continue;
    }
    if (rule.holds_for.empty()) rule.unseen_in = other_versions(rule.versions, target->second);
    set.rules.push_back(std::move(rule));
  }
  return set;
}

}  // namespace opcliff
