#include "gate/known_failures.h"

#include <fmt/format.h>

#include <algorithm>

#include "finding/sameness.h"
#include "suite/as_json.h"
#include "suite/limits.h"
#include "suite/parse.h"
#include "suite/scope.h"
#include "suite/suite.h"
#include "support/text.h"

namespace opcliff {
namespace {

std::string entry_line(const Json& entry) {
  const std::string backend = entry.at("backend");
  const std::string what = entry.at(entry.contains("title") ? "title" : "case");
  return fmt::format("{}  {}  {}", entry.at("verdict").get<std::string>(), one_line(backend, 400),
                     one_line(what, 400));
}

/// Two entries for one failure, as a merge of branches leaves, become one with the keys of both.
const Json& add_entry(std::map<std::pair<std::string, std::string>, Json>& entries,
                      suite::Node node, const char* id_key) {
  Json entry = suite::as_json(node);
  for (const char* key : {"backend", id_key, "verdict"}) {
    const auto value = node.find(key);
    if (!value) node.fail(fmt::format("an entry needs \"{}\"", key));
    entry[key] = suite::read_text(*value, suite::in_quotes(key));
  }
  if (const std::string word = entry["verdict"]; !parse_verdict(word)) {
    node.find("verdict")->fail(
        fmt::format("\"{}\" is no verdict{}", word, did_you_mean(word, verdict_names())));
  }
  Json& kept = entries[{entry["backend"].get<std::string>(), entry[id_key].get<std::string>()}];
  kept.update(entry);
  return kept;
}

/// One good run is no proof that a failure which comes and goes has gone.
bool comes_and_goes(const Json& entry) {
  return entry.contains("rate") || entry.value("result", Json()).contains("rate");
}

std::string list_text(const std::map<std::pair<std::string, std::string>, Json>& entries) {
  std::vector<std::string> lines;
  for (const auto& [key, entry] : entries) lines.push_back("    " + dump(entry));
  return lines.empty() ? "[]" : "[\n" + join(lines, ",\n") + "\n  ]";
}

}  // namespace

Json known_entry(const Finding& finding) {
  const Json whole = to_json(finding);
  Json entry = {{"id", finding.id}};
  for (const char* key : {"title", "backend", "verdict", "ops", "conditions", "failing_siblings",
                          "complete", "result"})
    entry[key] = whole.at(key);
  entry["suite"] = suite_text({finding.reduced});
  return entry;
}

Finding finding_of_entry(const Json& entry) {
  Finding finding = finding_from_json(entry);
  finding.id = entry.at("id");
  finding.reduced = *parse_suite(entry.at("suite").get<std::string>(), finding.id + ".yaml")
                         .tests.at(0)
                         .sides.at(0);
  return finding;
}

KnownFailures::KnownFailures(const fs::path& path) {
  if (path.empty()) return;
  std::error_code ignored;
  if (!fs::exists(path, ignored)) {
    throw Error(fmt::format("there is no file {0}; `opcliff accept STORE --known {0}` makes it",
                            shell_quote(path.string())));
  }
  std::string text = read_file(path, suite::kMaxFileBytes);
  if (trim(text).empty()) return;
  try {
    const auto document = suite::parse_json_document(std::move(text), path.string());
    if (document->first_comment) first_comment_ = document->place(*document->first_comment);
    read(document->root());
  } catch (const std::exception& problem) {
    throw Error(fmt::format("{} is not a known-failures file: {}", path.string(), problem.what()));
  }
}

void KnownFailures::read(const suite::Node& root) {
  const auto format = root.find("format");
  const auto cases = root.find("cases");
  if (!format || !cases) root.fail(R"(it must have "format" and "cases")");
  suite::check_format(*format, kKnownFailuresFormat);
  for (const suite::Node node : suite::read_list(*cases, "\"cases\""))
    add_entry(cases_, node, "case");
  if (const auto findings = root.find("findings")) {
    for (const suite::Node node : suite::read_list(*findings, "\"findings\""))
      finding_of_entry(add_entry(findings_, node, "id"));
  }
  others_ = suite::as_json(root);
  for (const char* key : {"format", "cases", "findings"}) others_.erase(key);
}

bool KnownFailures::expects(const Result& result) const {
  const auto found = cases_.find({result.backend, result.case_id});
  return found != cases_.end() && found->second.at("verdict") == name(result.verdict);
}

bool KnownFailures::is_fixed(const Result& result) const {
  if (!is_right(result.verdict) || expects(result)) return false;
  if (result.case_id.starts_with(kKnownCasePrefix)) {
    const auto found =
        findings_.find({result.backend, result.case_id.substr(kKnownCasePrefix.size())});
    if (found != findings_.end()) return !comes_and_goes(found->second);
  }
  const auto found = cases_.find({result.backend, result.case_id});
  return found != cases_.end() && !comes_and_goes(found->second);
}

bool KnownFailures::has(const StoredFinding& stored) const {
  const Finding& finding = stored.finding;
  return std::ranges::any_of(findings_, [&](const auto& entry) {
    if (entry.first.first != finding.backend.name) return false;
    // Cases take long to read, so they are read only for a finding that is akin.
    const Finding known = finding_from_json(entry.second);
    // A fault that comes and goes does not account for one that is always there.
    if (known.result.rate && !finding.result.rate) return false;
    return entry.first.second == finding.id ||
           (sameness(known, finding) != Sameness::different &&
            sameness(finding_of_entry(entry.second), stored.with_case()) == Sameness::same);
  });
}

std::vector<Finding> KnownFailures::findings_on(const std::string& backend) const {
  std::vector<Finding> findings;
  for (const auto& [key, entry] : findings_) {
    if (key.first == backend) findings.push_back(finding_of_entry(entry));
  }
  return findings;
}

void KnownFailures::update_cases(const Snapshot& snapshot, const std::set<Verdict>& failing,
                                 Changes& changes) {
  std::map<Key, const Result*> worst;
  for (const StoredResult& stored : snapshot.results) {
    const Result*& kept = worst[{stored.result.backend, stored.result.case_id}];
    if (kept == nullptr || stored.result.verdict < kept->verdict) kept = &stored.result;
  }
  for (const auto& [key, result] : worst) {
    if (is_fixed(*result)) {
      auto entry = cases_.extract(key);
      if (!entry)
        entry = findings_.extract({key.first, key.second.substr(kKnownCasePrefix.size())});
      changes.removed.push_back(entry_line(entry.mapped()));
    } else if (!snapshot.is_hunt() && failing.contains(result->verdict) && !expects(*result)) {
      Json& entry = cases_[key];
      entry.update(
          {{"backend", key.first}, {"case", key.second}, {"verdict", name(result->verdict)}});
      if (result->rate) entry["rate"] = {result->rate->failures, result->rate->runs};
      changes.added.push_back(entry_line(entry));
    }
  }
}

KnownFailures::Changes KnownFailures::update(const Snapshot& snapshot,
                                             const std::set<Verdict>& failing) {
  Changes changes;
  update_cases(snapshot, failing, changes);
  for (const StoredFinding& stored : snapshot.findings) {
    if (has(stored)) continue;
    const Finding finding = stored.with_case();
    const Json& entry = findings_[{finding.backend.name, finding.id}] = known_entry(finding);
    changes.added.push_back(entry_line(entry));
  }
  return changes;
}

std::string KnownFailures::text() const {
  if (has_comments()) {
    throw Error(
        first_comment_ +
        R"(: rewriting the file would lose this comment; make it a key, such as "note": "...")");
  }
  std::string text = fmt::format("{{\n  \"format\": {},\n", kKnownFailuresFormat);
  for (const auto& [key, value] : others_.items())
    text += fmt::format("  {}: {},\n", dump(key), dump(value));
  return text + fmt::format("  \"cases\": {},\n  \"findings\": {}\n}}\n", list_text(cases_),
                            list_text(findings_));
}

bool Gate::add(const Result& result) {
  if (known_.is_fixed(result))
    fixed_.insert(one_line(result.backend, 400) + "  " + one_line(result.case_id, 400));
  const bool expected = known_.expects(result);
  expected_ += expected ? 1 : 0;
  new_ += !expected && failing_.contains(result.verdict) ? 1 : 0;
  return expected;
}

std::string Gate::fixed_text() const {
  std::string text;
  for (const std::string& line : fixed_) text += "fixed  " + line + "\n";
  return text;
}

std::string Gate::text() const {
  if (expected_ == 0 && fixed_.empty()) return {};
  return fixed_text() + fmt::format("{}, {} new, {} fixed\n", plural(expected_, "known failure"),
                                    with_commas(new_), with_commas(std::ssize(fixed_)));
}

}  // namespace opcliff
