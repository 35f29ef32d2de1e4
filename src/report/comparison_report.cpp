#include "report/comparison_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/markdown.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr int kComparisonFormat = 1;
constexpr int64_t kMostChangesOfAKind = 40;

std::string heading_of(const BackendComparison& compared) {
  if (compared.old_name.empty()) return compared.new_name + " (only in the new run)";
  if (compared.new_name.empty()) return compared.old_name + " (only in the old run)";
  return compared.old_name == compared.new_name ? compared.new_name
                                                : compared.old_name + " -> " + compared.new_name;
}

std::string or_else(const std::string& text, const char* word) {
  return text.empty() ? word : text;
}

std::string overlap_text(const BackendComparison& compared) {
  std::string text = plural(compared.common, "case") + " in both runs";
  if (compared.only_old > 0)
    text += fmt::format(", {} only in the old", with_commas(compared.only_old));
  if (compared.only_new > 0)
    text += fmt::format(", {} only in the new", with_commas(compared.only_new));
  return text;
}

std::string tally_text(const Comparison& comparison) {
  using enum Change::Kind;
  std::vector<std::string> parts;
  for (const Change::Kind kind :
       {new_fault, lost_support, vanished, slower, changed, fixed, gained_support, faster}) {
    const int64_t count = comparison.count(kind);
    if (count > 0)
      parts.push_back(kind == new_fault ? plural(count, name(kind))
                                        : fmt::format("{} {}", with_commas(count), name(kind)));
  }
  std::string text = parts.empty() ? "nothing changed" : join(parts, ", ");
  for (const std::string& gap : comparison.gaps) text += "; " + one_line(gap, 500);
  return text;
}

}  // namespace

std::string comparison_text(const Comparison& comparison) {
  std::string text;
  const auto add = [&](std::string_view label, const std::string& line) {
    text += fmt::format("  {:<15} {}\n", label, one_line(line, 500));
  };
  for (const BackendComparison& compared : comparison.backends) {
    text += fmt::format("{}: {}\n", one_line(heading_of(compared), 500), overlap_text(compared));
    for (const auto& [key, before, after] : compared.environment) {
      add("environment",
          fmt::format("{}: {} -> {}", key, or_else(before, "(none)"), or_else(after, "(none)")));
    }
    if (compared.environment.empty() && !compared.old_name.empty() && !compared.new_name.empty())
      add("environment", "no difference was recorded");
    std::map<Change::Kind, int64_t> counts;
    for (const Change& change : compared.changes) {
      if (++counts[change.kind] > kMostChangesOfAKind) continue;
      add(name(change.kind),
          fmt::format("{}: {} -> {}{}{}", change.subject, or_else(change.before, "(not run)"),
                      change.after, change.detail.empty() ? "" : "; ", change.detail));
    }
    for (const auto& [kind, count] : counts) {
      if (count > kMostChangesOfAKind)
        add(name(kind), fmt::format("and {} more; --format json lists them all",
                                    with_commas(count - kMostChangesOfAKind)));
    }
    text += '\n';
  }
  for (const std::string& note : comparison.notes) text += "note: " + one_line(note, 500) + "\n";
  return text + tally_text(comparison) + "\n";
}

std::string comparison_markdown(const Comparison& comparison) {
  std::string text = "# opcliff compare: " + markdown::plain(tally_text(comparison)) + "\n";
  for (const std::string& note : comparison.notes) text += "\n> " + markdown::plain(note) + "\n";
  for (const BackendComparison& compared : comparison.backends) {
    std::vector<std::vector<std::string>> facts;
    for (const auto& [key, before, after] : compared.environment)
      facts.push_back({key, before, after});
    std::vector<std::vector<std::string>> changes;
    for (const Change& change : compared.changes) {
      changes.push_back({std::string(name(change.kind)), change.subject, change.before,
                         change.after, change.detail});
    }
    text += markdown::section(
        markdown::plain(heading_of(compared)),
        fmt::format("{}.\n\n{}\n{}", overlap_text(compared),
                    markdown::table({"Environment", "Old", "New"}, facts),
                    markdown::table({"Change", "Case", "Old", "New", "What happened"}, changes)));
  }
  return text;
}

Json to_json(const Comparison& comparison) {
  Json json = {{"format", kComparisonFormat},
               {"regression", comparison.has_regression()},
               {"notes", comparison.notes},
               {"gaps", comparison.gaps}};
  for (const BackendComparison& compared : comparison.backends) {
    Json entry = {{"old", compared.old_name},      {"new", compared.new_name},
                  {"common", compared.common},     {"only_old", compared.only_old},
                  {"only_new", compared.only_new}, {"environment", Json::array()},
                  {"changes", Json::array()}};
    for (const auto& [key, before, after] : compared.environment)
      entry["environment"].push_back({{"key", key}, {"old", before}, {"new", after}});
    for (const Change& change : compared.changes) {
      entry["changes"].push_back({{"kind", replace_all(name(change.kind), " ", "_")},
                                  {"case", change.subject},
                                  {"old", change.before},
                                  {"new", change.after},
                                  {"detail", change.detail}});
    }
    json["backends"].push_back(std::move(entry));
  }
  return json;
}

}  // namespace opcliff
