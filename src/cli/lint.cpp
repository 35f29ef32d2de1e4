#include "model/lint.h"

#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/findings.h"
#include "graph/edit.h"
#include "known/rule_names.h"
#include "report/model_report.h"
#include "report/terminal.h"
#include "report/wording.h"
#include "support/text.h"

namespace opcliff {
namespace {

struct LintFlags {
  ModelFlags model;
  std::string fix, results;
  std::vector<std::string> targets, rules, fail_on;

  explicit LintFlags(const Flags& flags) {
    model.add_to(flags);
    flags.list("--target", targets, "The backend that it will ship on, which need not run here",
               true);
    flags.texts("--rules,--findings", rules, "PATH",
                "Further rules: a folder of findings, or a JSON file");
    flags.text("--fix", fix, "OUT.pt2", "Write the model with the workarounds applied");
    flags.text("--results", results, "FILE", "Also write one JSON line for each match");
    flags.list("--fail-on", fail_on, "Verdicts whose rules give exit status 1, or none");
  }
};

Rule rule_of(const LoadedFinding& finding) {
  const Json& json = finding.json;
  const std::string backend = json.at("backend");
  Rule rule{
      finding.folder.filename(), finding.title, {backend}, {finding.fault}, json.at("verdict")};
  // The environment is where it was found, and not a part of the target.
  if (const size_t at = backend.rfind('@'); at != std::string::npos)
    rule.targets.push_back(backend.substr(0, at));
  std::vector<std::string> versions;
  for (const auto& [package, version] : json.at("environment").at("packages").items()) {
    if (package != "numpy" && package != "python")
      versions.push_back(package + " " + version.get<std::string>());
  }
  rule.versions = join(versions, ", ");
  rule.source = (finding.folder / "report.md").string();
  rule.reported = inputs_text(finding.fault.reduced) + ": " + headline(finding.fault.result);
  rule.inferred = finding.fault.conditions.empty()
                      ? "Any use of these operators."
                      : "Any case that meets the conditions that were measured.";
  const std::vector<std::string> workarounds = json.at("workarounds");
  if (!workarounds.empty()) rule.advice = workarounds[0];
  for (const Rewrite& rewrite : rewrites()) {
    if (std::ranges::count(workarounds, rewrite.advice) > 0) rule.fixes.emplace_back(rewrite.id);
  }
  return rule;
}

/// Adds the slips in the names of a user's rules, and warns of names that may be slips.
void check_names_in(const std::vector<Rule>& rules, std::vector<std::string> backends,
                    Session& session, std::vector<std::string>& slips) {
  if (rules.empty()) return;
  const Reply reply = session.runner.pool()
                          .reference_worker(session.installation.python, false)
                          ->call({{"do", "schemas.parameters"}}, kStartUp);
  if (reply.failure) throw Error("cannot check the rules' operators: " + reply.failure->message);
  const NameProblems problems =
      check_names(rules, {std::move(backends), reply.body.at("operators")});
  for (const std::string& doubt : problems.doubts) warn(doubt);
  slips.insert(slips.end(), problems.slips.begin(), problems.slips.end());
}

/// The built-in rules, and then the user's. Prints every slip, and then throws Error.
std::vector<Rule> all_rules(const LintFlags& given, Session& session,
                            std::vector<std::string> backends) {
  std::vector<std::string> slips;
  std::vector<Rule> rules;
  for (const fs::path& file :
       std::set<fs::path>(fs::directory_iterator(session.installation.package / "rules"), {}))
    std::ranges::move(read_rules(file, slips), std::back_inserter(rules));
  std::vector<Rule> written;
  for (const fs::path path : given.rules) {
    if (!fs::is_directory(path)) {
      std::ranges::move(read_rules(path, slips), std::back_inserter(written));
      continue;
    }
    const std::vector<LoadedFinding> findings = load_findings(path);
    if (findings.size() < finding_folders(path).size())
      slips.push_back("a finding in " + path.string() + " cannot be read, so its rule is missing");
    if (findings.empty()) warn("there is no finding in " + path.string());
    std::ranges::transform(findings, std::back_inserter(rules), rule_of);
  }
  backends.insert(backends.end(), given.targets.begin(), given.targets.end());
  check_names_in(written, std::move(backends), session, slips);
  for (const std::string& slip : slips) print_error(slip);
  if (!slips.empty())
    throw Error("the model was not linted, as the rules have " + plural(std::ssize(slips), "slip"));
  std::ranges::move(written, std::back_inserter(rules));
  return rules;
}

std::vector<Rule> rules_for(const LintFlags& given, Session& session) {
  std::vector<std::string> names;
  for (const Backend& backend : session.registry.all()) names.push_back(backend.name);
  std::vector<Rule> rules = all_rules(given, session, names);
  std::vector<std::string> targets = given.targets;
  for (const std::string& target : given.targets) {
    const std::string base = target.substr(0, target.find_first_of("[@"));
    targets.push_back(base);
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
  std::erase_if(rules, [&](const Rule& rule) {
    return std::ranges::none_of(targets,
                                [&](const std::string& target) { return rule.is_for(target); });
  });
  return rules;
}

/// The new model against the old, in eager mode, with its changed outputs changed back.
Result compare_in_eager(Session& session, const Model& old, Case fixed, const Fixes& fixes) {
  for (const size_t place : fixes.changed_outputs) {
    const TensorType& type = *type_of(old.graph, old.shapes, old.graph.outputs.at(place));
    Ref& output = fixed.outputs.at(place);
    Shape shape = type.shape;
    // A length that depends on values is not known here.
    if (!shape.empty()) shape[0] = -1;
    for (const Step& step : {Step{"", "aten::reshape.default", {None{}, int_list(shape)}},
                             Step{"", "aten::to.dtype", {None{}, type.dtype}}}) {
      fixed.steps.push_back({unused_name(fixed, "restored"), step.op, {output, step.args[1]}});
      output = {fixed.steps.back().name};
    }
  }
  // The inputs that are not weights come first, in the same order.
  for (size_t i = 0; i < fixed.inputs.size() && !fixed.inputs[i].spec.constant; ++i) {
    fixed.inputs[i].spec = old.graph.inputs.at(i).spec;
    fixed.inputs[i].stream = old.graph.inputs[i].name;
  }
  const Backend eager = session.registry.resolve("torch_cpu_fp32");
  const Task task{std::make_shared<const Case>(std::move(fixed)), &eager, Task::Mode::probe, &eager,
                  std::make_shared<const Case>(old.graph)};
  Result result{{Verdict::inconclusive}};
  session.runner.run({&task, 1}, {[&](size_t, Result each) { result = std::move(each); }});
  return result;
}

/// Gives the matches that are left. The file appears only once it has been checked.
std::vector<Hit> write_fixed(const LintFlags& given, Session& session, ModelFile& file,
                             const std::vector<Rule>& rules) {
  const Model old = file.read({});
  const Fixes fixes = fix(file, rules);
  const Draft draft{fs::path(session.guardian.scratch()) / "fixed.pt2"};
  file.save(draft.path);
  ModelFile saved(session.guardian, session.installation, draft.path, given.model.inputs);
  const Result result = compare_in_eager(session, old, saved.read({}).graph, fixes);
  if (result.verdict != Verdict::pass) {
    throw Error(
        fmt::format("{} was not written, as the new model was not shown to equal the old in eager "
                    "mode ({}: {})",
                    given.fix, name(result.verdict), headline(result)));
  }
  std::vector<Hit> left = lint(saved, rules);
  write_copy(given.fix, draft.path);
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
  const std::set<Verdict> failing = OutputFlags{.fail_on = given.fail_on}.failing_verdicts();
  refuse_overwriting(given.model.files(), {{"--fix", given.fix}, {"--results", given.results}});
  Settings settings = EngineFlags().settings();
  settings.timeout_seconds = kStartUp.seconds;
  Session session({}, settings);
  const std::vector<Rule> rules = rules_for(given, session);
  ModelFile file(session.guardian, session.installation, given.model.path, given.model.inputs);
  std::vector<Hit> hits = lint(file, rules);
  if (!given.results.empty()) {
    LineFile results(given.results);
    results.clear();
    for (const Hit& hit : hits) results.add(dump(to_json(hit)));
  }
  print(stdout, lint_text(hits, rules, stdout));
  const auto known =
      std::ranges::count_if(rules, [](const Rule& rule) { return !rule.patterns.empty(); });
  const auto is_caution = [](const Hit& hit) { return !hit.rule->only_with.empty(); };
  const auto cautions = static_cast<int64_t>(std::erase_if(hits, is_caution));
  print(stdout,
        fmt::format("{} {} of {} for {}{}\n", hits.empty() ? "no" : with_commas(std::ssize(hits)),
                    hits.size() == 1 ? "match" : "matches", plural(known, "known fault"),
                    one_line(join(given.targets, ", "), 300),
                    cautions > 0 ? "; " + plural(cautions, "caution") : ""));
  std::vector<Hit> left = given.fix.empty() ? hits : write_fixed(given, session, file, rules);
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
