#include "cli/hunt_summary.h"

#include <fmt/format.h>

#include "report/terminal.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// The cases that ran, and proved nothing.
std::string inconclusive_text(const std::vector<Result>& results) {
  if (results.empty()) return {};
  std::set<std::string> ops;
  for (const Result& result : results) {
    for (const std::string& op : result.ops) ops.emplace(base_name(op));
  }
  // A kernel is no operator.
  const bool has_ops = !results[0].backend.starts_with("kernel_");
  return fmt::format("  inconclusive, and so no sign that all is well: {}{}\n    such as {}\n",
                     plural(std::ssize(results), "case"),
                     has_ops ? ", of " + some_of({ops.begin(), ops.end()}) : "",
                     one_line(results[0].case_id + ": " + headline(results[0]), 300));
}

std::string needs_text(const Finding& finding) {
  std::string text;
  const auto add = [&](std::string_view label, const std::string& line) {
    if (!line.empty())
      text += fmt::format("       {:<6} {}\n", label, one_line(replace_all(line, "`", ""), 300));
  };
  // The last line of its code is the call.
  add("case", finding.code.substr(finding.code.rfind('\n') + 1) + " with " + finding.inputs);
  add("gives", headline(finding.result));
  for (const Condition& condition : finding.conditions) add("needs", describe(condition));
  add("cause", finding.cause);
  for (const std::string& note : finding.notes) add("note", note);
  if (const auto& mismatch = finding.result.mismatch;
      mismatch && mismatch->kind == Mismatch::Kind::clobbered) {
    const std::string input = text_of(mismatch->got);
    add("note",
        fmt::format("If that is meant, pass --may-overwrite {}",
                    input == kUpstreamGradient ? "upstream" : input.substr(0, input.find('@'))));
  }
  return text;
}

}  // namespace

std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t kShown = 6;
  const std::string first =
      join({names.begin(), names.begin() + static_cast<ptrdiff_t>(std::min(names.size(), kShown))},
           ", ");
  return names.size() > kShown ? fmt::format("{} and {} more", first, names.size() - kShown)
                               : first;
}

std::string findings_text(const Recorder& recorder, const std::vector<HuntedBackend>& hunted) {
  std::map<std::string, HuntOutcome::Tally> tallies;
  for (const HuntedBackend& each : hunted)
    tallies.insert(each.outcome.findings.begin(), each.outcome.findings.end());
  std::multimap<std::pair<int, int64_t>, std::string> ranked, shipped;
  for (const auto& [id, kept] : recorder.findings()) {
    const HuntOutcome::Tally& tally = tallies[id];
    const Result& result = kept.finding.result;
    std::string text = fmt::format(
        "{}  {}{}\n       {}{}\n", verdict_label(result.verdict, 5, stdout),
        kept.known ? "(known) " : "", kept.finding.title, (kept.folder / "report.md").string(),
        tally.cases > 0 ? ", " + plural(tally.cases, "case") : "");
    // A kernel has few findings, so there is room for what each needs.
    if (kept.finding.backend.name.starts_with("kernel_")) text += needs_text(kept.finding);
    if (const auto& others = tally.also_in; !others.empty())
      text += fmt::format("       also through {}\n", join({others.begin(), others.end()}, ", "));
    if (result.rate)
      text += fmt::format("       unstable: it failed in {} of {} runs\n", result.rate->failures,
                          result.rate->runs);
    if (!tally.shipped.empty()) text += fmt::format("       listed as {}\n", tally.shipped);
    (tally.shipped.empty() ? ranked : shipped)
        .emplace(std::pair(tally.urgency, -tally.cases), text);
  }
  std::string text;
  for (const auto& [rank, lines] : ranked) text += lines;
  if (!text.empty()) text += '\n';
  if (shipped.empty()) return text;
  text += "Already in opcliff's found-faults, and so explained last:\n";
  for (const auto& [rank, lines] : shipped) text += lines;
  return text + "\n";
}

std::string loose_ends_text(const HuntedBackend& hunted) {
  const HuntOutcome& outcome = hunted.outcome;
  std::string text;
  if (outcome.too_slow > 0) {
    text += fmt::format("  {} ran past --timeout-s, which is no proof of a hang\n",
                        plural(outcome.too_slow, "case"));
  }
  if (outcome.unfinished > 0) {
    text += fmt::format("  no time to finish {}; --resume goes on with them\n",
                        plural(outcome.unfinished, "finding"));
  }
  text += inconclusive_text(hunted.inconclusive);
  if (outcome.unexplained.empty()) return text;
  return text +
         fmt::format("  no time to explain {}; they are in {}, and --resume goes on with them\n",
                     plural(std::ssize(outcome.unexplained), "more failing case"),
                     hunted.unexplained_file.string());
}

std::string hunt_totals_text(const Recorder& recorder, const std::vector<HuntedBackend>& hunted,
                             double seconds) {
  int64_t still_known = 0;
  for (const HuntedBackend& each : hunted) still_known += each.still_known;
  std::string text = plural(std::ssize(recorder.findings()), "finding") + "; " +
                     recorder.summary().totals_text(seconds);
  if (still_known > 0) text += fmt::format("still there: {}\n", plural(still_known, "known fault"));
  return text + recorder.gate().fixed_text();
}

}  // namespace opcliff
