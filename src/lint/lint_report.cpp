#include "lint/lint_report.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "report/terminal.h"
#include "report/wording.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr size_t kMostHits = 8;

std::string rule_text(const Rule& rule, const std::string& label, const std::string& places) {
  std::string text = fmt::format("{}  {}: {}\n{}", label, one_line(rule.id, 100),
                                 one_line(rule.title, 300), places);
  for (const auto& [heading, line] :
       {std::pair("reported", &rule.reported), std::pair("inferred", &rule.inferred),
        std::pair("seen in", &rule.versions), std::pair("source", &rule.source),
        std::pair("workaround", &rule.advice)}) {
    if (!line->empty()) text += fmt::format("  {:<11} {}\n", heading, one_line(*line, 600));
  }
  if (!rule.unseen_in.empty())
    text += fmt::format("  {:<11} {}, where it has not been tried\n", "installed", rule.unseen_in);
  return text + "\n";
}

/// What a caution needs, which lint could not see.
std::vector<std::string> unseen_needs(const Hit& hit) {
  std::vector<std::string> needs = hit.has_values ? std::vector<std::string>() : hit.values;
  if (!hit.rule->only_with.empty()) needs.push_back(hit.rule->only_with);
  return needs;
}

std::string hit_text(const Hit& hit) {
  std::vector<std::string> notes = {hit.type};
  std::erase(notes, "");
  if (hit.only_decomposed) notes.emplace_back("once decomposed");
  if (hit.only_when_larger) notes.emplace_back("at the largest sizes allowed");
  for (const std::string& each : hit.provided) notes.push_back("only with " + each);
  for (const std::string& each : hit.values) notes.push_back("the example inputs give it " + each);
  std::string text;
  for (const Site& site : hit.sites) {
    const bool first = text.empty();
    text += fmt::format("  {:<11} {}{}\n", first ? "at" : "  then", site_text(site),
                        first && !notes.empty() ? " (" + join(notes, "; ") + ")" : "");
  }
  return text;
}

}  // namespace

std::string lint_text(const std::vector<Hit>& hits, const std::vector<Rule>& rules,
                      std::FILE* stream) {
  std::string text;
  std::string cautions;
  std::string notes;
  for (const Rule& rule : rules) {
    std::string places;
    size_t count = 0;
    for (const Hit& hit : hits) {
      if (hit.rule == &rule && ++count <= kMostHits) places += hit_text(hit);
    }
    if (count > kMostHits)
      places += fmt::format("  {:<11} {} more places\n", "and", count - kMostHits);
    const Verdict verdict = parse_verdict(rule.verdict).value_or(Verdict::wrong);
    const auto is_sure = [&](const Hit& hit) { return hit.rule == &rule && !hit.is_caution(); };
    if (std::ranges::any_of(hits, is_sure)) {
      text += rule_text(rule, verdict_label(verdict, 0, stream), places);
    } else if (count > 0) {
      const Hit& first = *std::ranges::find(hits, &rule, &Hit::rule);
      cautions += fmt::format(
          "caution  {}: {}\n  only with {}; {}{}\n", one_line(rule.id, 80),
          one_line(rule.title, 300), one_line(join(unseen_needs(first), ", and "), 300),
          site_text(first.sites.back()),
          count > 1 ? " and " + plural(static_cast<int64_t>(count) - 1, "more place") : "");
    }
    if (rule.patterns.empty()) notes += rule_text(rule, "note", "");
  }
  return text + cautions + (cautions.empty() ? "" : "\n") + notes;
}

std::string json_line(const Hit& hit) {
  const Rule& rule = *hit.rule;
  Json json = {{"rule", rule.id}, {"title", rule.title}, {"verdict", rule.verdict}};
  for (const Site& site : hit.sites) json["sites"].push_back(to_json(site));
  json["only_with"] = hit.provided;
  for (const std::string& each : unseen_needs(hit)) json["only_with"].push_back(each);
  json["caution"] = hit.is_caution();
  json["only_decomposed"] = hit.only_decomposed;
  json["only_when_larger"] = hit.only_when_larger;
  json["source"] = rule.source;
  json["workaround"] = rule.advice;
  return dump(json);
}

}  // namespace opcliff
