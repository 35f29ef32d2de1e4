#include <fmt/format.h>

#include "cli/commands.h"
#include "lint/fixed_model.h"
#include "lint/lint_report.h"
#include "lint/rule_set.h"
#include "report/terminal.h"
#include "report/wording.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

struct LintFlags {
  ModelOptions model;
  std::string fix, results;
  std::vector<std::string> targets, rules, fail_on, versions;

  explicit LintFlags(const Flags& flags) {
    add_flags(flags, model);
    flags.list("--target,--backends", targets,
               "The backend that it will ship on, which need not run here", true);
    flags.texts("--rules,--findings", rules, "PATH",
                "Further rules: a folder of findings, or a JSON file");
    flags.list("--versions", versions,
               "Those on the target, such as torch=2.12.0 (default: what is installed)");
    flags.text("--fix", fix, "OUT.pt2", "Write the model with the workarounds applied");
    flags.text("--results", results, "FILE", "Also write one JSON line for each match");
    flags.list("--fail-on", fail_on, "Verdicts whose rules give exit status 1, or none");
  }
};

Facts versions_in(const std::vector<std::string>& given) {
  Facts versions;
  for (const std::string& each : given) {
    const std::vector<std::string> parts = split(replace_all(each, "==", "="), '=');
    if (parts.size() != 2 || !is_version(parts[1]))
      throw Error(fmt::format("--versions takes PACKAGE=VERSION, not \"{}\"", each));
    versions[parts[0]] = parts[1];
  }
  return versions;
}

/// Gives how many rules then have no match left.
int64_t drop_those_without_values(std::vector<Hit>& hits) {
  std::set<const Rule*> dropped;
  for (const Hit& hit : hits) dropped.insert(hit.rule);
  std::erase_if(hits, [](const Hit& hit) { return hit.has_values == false; });
  for (const Hit& hit : hits) dropped.erase(hit.rule);
  return std::ssize(dropped);
}

/// Gives the matches that are left.
std::vector<Hit> fix_and_print(const LintFlags& given, Session& session, ModelFile& file,
                               const std::vector<Rule>& rules) {
  const auto [fixes, left] = write_fixed(session, file, given.model.inputs, rules, given.fix);
  std::string text;
  for (const auto& [rewrite, site] : fixes.made)
    text += fmt::format("fixed  {}\n       {}\n", site_text(site), rewrite->advice);
  for (const size_t place : fixes.changed_outputs)
    text += fmt::format("output {} has changed, as said above; the caller must change it back\n",
                        place);
  print(stdout, text + fmt::format("wrote {}{}, which equals the old model in eager mode\n",
                                   given.fix, fixes.decomposed ? ", decomposed" : ""));
  return left;
}

int lint_model(const LintFlags& given) {
  const std::set<Verdict> failing = verdicts_in(given.fail_on);
  refuse_overwriting(given.model.files(), {{"--fix", given.fix}, {"--results", given.results}});
  Settings settings = EngineOptions().settings();
  settings.timeout_seconds = kStartUp.seconds;
  Session session({}, settings);
  const auto [rules, for_other_versions] =
      rules_for(session, given.targets, given.rules, versions_in(given.versions));
  ModelFile file(session.guardian, session.installation, given.model.path, given.model.inputs);
  std::vector<Hit> hits = lint(file, rules, eager_in(session.workers, session.installation.python));
  const int64_t without_values = drop_those_without_values(hits);
  if (!given.results.empty()) {
    LineFile results(given.results);
    results.clear();
    for (const Hit& hit : hits) results.add(json_line(hit));
  }
  print(stdout, lint_text(hits, rules, stdout));
  const auto known =
      std::ranges::count_if(rules, [](const Rule& rule) { return !rule.patterns.empty(); });
  const auto is_caution = [](const Hit& hit) { return hit.is_caution(); };
  const auto cautions = static_cast<int64_t>(std::erase_if(hits, is_caution));
  print(stdout,
        fmt::format("{} {} of {} for {}{}\n", hits.empty() ? "no" : with_commas(std::ssize(hits)),
                    hits.size() == 1 ? "match" : "matches", plural(known, "known fault"),
                    one_line(join(given.targets, ", "), 300),
                    cautions > 0 ? "; " + plural(cautions, "caution") : ""));
  if (without_values > 0) {
    print(stdout, plural(without_values, "more known fault") +
                      " would need values that the example inputs do not give, such as a NaN\n");
  }
  if (for_other_versions > 0)
    print(stdout, "left out: " + plural(for_other_versions, "rule") + " for other versions\n");
  std::vector<Hit> left = given.fix.empty() ? hits : fix_and_print(given, session, file, rules);
  drop_those_without_values(left);
  std::erase_if(left, is_caution);
  if (!given.fix.empty() && !left.empty()) {
    print(stdout,
          "\nleft as they were, for lack of a workaround:\n" + lint_text(left, rules, stdout));
  }
  const bool fails = std::ranges::any_of(hits, [&](const Hit& hit) {
    return given.fail_on.empty() ||
           failing.contains(parse_verdict(hit.rule->verdict).value_or(Verdict::wrong));
  });
  return fails ? 1 : 0;
}

}  // namespace

Action define_lint(const Flags& flags) {
  return [given = std::make_shared<LintFlags>(flags)] { return lint_model(*given); };
}

}  // namespace opcliff
