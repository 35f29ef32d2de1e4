#include "model/check_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "graph/libraries.h"
#include "report/terminal.h"
#include "report/wording.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr size_t kMostSummarisedSites = 6;

std::string source_line(const Site& site) {
  std::ifstream file(site.file);
  std::string line;
  for (int number = 0; number < site.line; ++number) {
    if (!std::getline(file, line)) return {};
  }
  return one_line(trim(line), 200);
}

/// Takes a flag out of the words of a command, and gives its value.
std::optional<std::string> take_flag(std::vector<std::string>& words, const std::string& flag) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    const bool joined = word->starts_with(flag + "=");
    if (!joined && (*word != flag || word + 1 == words.end())) continue;
    std::string value = joined ? word->substr(flag.size() + 1) : word[1];
    words.erase(word, word + (joined ? 1 : 2));
    return value;
  }
  return std::nullopt;
}

}  // namespace

std::string verdict_line(const Result& result, int64_t operators, std::FILE* stream) {
  // What was left out, and what to change, is too long for a headline.
  std::vector<std::string> parts = {result.verdict == Verdict::inconclusive
                                        ? one_line(result.message, 2000)
                                        : headline_with_rate(result)};
  if (result.verdict == Verdict::pass && operators > 0)
    parts.insert(parts.begin(), plural(operators, "operator"));
  if (const auto& kernels = result.integer_kernels) {
    parts.push_back(fmt::format("{} of the {} that it runs are in integers",
                                with_commas(kernels->count), plural(kernels->of, "kernel")));
  }
  std::erase(parts, "");
  if (!contains(join(parts, ""), result.remark)) parts.push_back(one_line(result.remark, 400));
  return fmt::format("{}  {}  {}\n", verdict_label(result.verdict, 0, stream),
                     one_line(result.backend, 300), join(parts, "; "));
}

std::string decode_steps_text(const Result& result) {
  if (result.calls.empty()) return {};
  const int differs = result.mismatch ? result.mismatch->where.call : 0;
  std::string text =
      fmt::format("  {:<8}  {:<23}  next token\n", "step", "largest error in logits");
  for (int call = 1; call <= std::ssize(result.calls); ++call) {
    const CallDifference& step = result.calls[static_cast<size_t>(call - 1)];
    const std::string token = step.top_got == step.top_expected
                                  ? std::to_string(step.top_got)
                                  : fmt::format("{}, not {}", step.top_got, step.top_expected);
    text += fmt::format("  {:<8}  {:<23.2e}  {}{}\n",
                        call == 1 ? "prompt" : fmt::format("decode {}", call - 1), step.max_abs,
                        token, call == differs ? "  <- the first step that differs" : "");
  }
  return text;
}

void CheckSummary::add(const Result& result) { entries_.push_back({result}); }

void CheckSummary::add(const Finding& finding, const fs::path& folder) {
  std::vector<Site>& sites = entries_.back().sites;
  for (const auto* list : {&finding.sites, &finding.other_sites}) {
    for (const Site& site : *list) {
      const auto same = [&](const Site& other) { return site_text(other) == site_text(site); };
      if (!is_of_quantisation(site.op) && std::ranges::none_of(sites, same)) sites.push_back(site);
    }
  }
  if (script_.empty())
    script_ =
        shell_quote(finding.backend.python) + " " + shell_quote((folder / "repro.py").string());
}

std::string CheckSummary::text(std::FILE* stream) const {
  size_t width = 0;
  for (const Entry& entry : entries_) width = std::max(width, name(entry.result.verdict).size());
  std::string text = entries_.empty() ? "" : "summary\n";
  for (const auto& [result, sites] : entries_) {
    text +=
        fmt::format("  {}  {}\n", verdict_label(result.verdict, static_cast<int>(width), stream),
                    one_line(result.backend, 300));
    const std::string indent(width + 4, ' ');
    for (const Site& site : std::span(sites).first(std::min(sites.size(), kMostSummarisedSites))) {
      text += indent + "at " + site_text(site) + "\n";
      if (const std::string line = source_line(site); !line.empty())
        text += indent + "     " + line + "\n";
    }
    if (sites.size() > kMostSummarisedSites) {
      const auto more = static_cast<int64_t>(sites.size() - kMostSummarisedSites);
      text += indent + "and " + plural(more, "more place") + "\n";
    }
  }
  return text;
}

std::string CheckSummary::next_command(std::vector<std::string> words, bool searched) const {
  if (!script_.empty()) return script_;
  const auto any = [&](const auto& test) {
    return std::ranges::any_of(entries_,
                               [&](const Entry& each) { return test(each.result.verdict); });
  };
  if (!any([](Verdict verdict) { return verdict != Verdict::pass; })) return {};
  if (!searched && any([](Verdict v) { return is_fault(v) || v == Verdict::unsupported; })) {
    take_flag(words, "--budget");
  } else {
    const auto store = take_flag(words, "--store");
    words = {"report"};
    if (store) words.push_back(*store);
    words.insert(words.end(), {"--format", "markdown"});
  }
  std::string command = "opcliff";
  for (const std::string& word : words) command += " " + shell_quote(word);
  return command;
}

}  // namespace opcliff
