#include "report/summary.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/terminal.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr size_t kMostLines = 50;
/// Of verdicts that are not faults, such as `unsupported`.
constexpr size_t kMostMildLines = 10;

std::string verdict_counts(const std::map<Verdict, int64_t>& counts) {
  std::vector<std::string> parts;
  for (const auto& [verdict, count] : counts) {
    parts.insert(verdict == Verdict::pass ? parts.begin() : parts.end(),
                 fmt::format("{} {}", with_commas(count), name(verdict)));
  }
  return parts.empty() ? "no results" : join(parts, ", ");
}

}  // namespace

Summary::Summary(const std::vector<std::string>& backends) {
  for (const std::string& backend : backends) {
    backends_.emplace_back(backend, Counts());
    evidence_.try_emplace(backend);
  }
}

void Summary::add(const Result& result, int64_t position, bool known) {
  ++totals_[result.verdict];
  for (auto& [backend, counts] : backends_) {
    if (backend == result.backend) ++counts[result.verdict];
  }
  evidence_[result.backend].add(result.verdict, known);
  cached_ += result.cached ? 1 : 0;
  if (result.verdict >= Verdict::converted) return;
  if (known) {
    ++known_;
    return;
  }
  lines_.insert(
      {result.verdict, position, result.backend, result.case_id, headline_with_rate(result)});
  if (lines_.size() > kMostLines) lines_.erase(std::prev(lines_.end()));
}

std::string Summary::table(std::FILE* stream) const {
  std::vector<const Line*> shown;
  size_t mild = 0;
  size_t verdicts = 0;
  size_t backends = 0;
  size_t ids = 0;
  for (const Line& line : lines_) {
    if (line.verdict > Verdict::imprecise && ++mild > kMostMildLines) break;
    shown.push_back(&line);
    verdicts = std::max(verdicts, name(line.verdict).size());
    backends = std::max(backends, line.backend.size());
    ids = std::max(ids, std::min<size_t>(line.case_id.size(), 40));
  }
  const size_t columns = line_width(stream);
  const size_t used = verdicts + backends + ids + 6;
  // On a narrow terminal, what happened goes on a line of its own.
  const bool wrap = used + 60 > columns;
  std::string text;
  for (const Line* line : shown) {
    text += fmt::format("{}  {:<{}}  {:<{}}{}{}\n", verdict_label(line->verdict, verdicts, stream),
                        line->backend, backends, one_line(line->case_id, 120), wrap ? 0 : ids,
                        wrap ? "\n    " : "  ",
                        one_line(line->headline, wrap ? 2 * columns - 4 : columns - used));
  }
  int64_t rest = -std::ssize(shown) - known_;
  for (const auto& [verdict, count] : totals_) rest += verdict < Verdict::converted ? count : 0;
  if (rest > 0)
    text += fmt::format("... and {} more; --results FILE lists them all\n", with_commas(rest));
  return text;
}

std::string Summary::text(double seconds, std::FILE* stream) const {
  std::string text = table(stream);
  if (!text.empty()) text += '\n';
  for (const auto& [backend, counts] : backends_) {
    if (backends_.size() > 1) text += fmt::format("{}: {}\n", backend, verdict_counts(counts));
  }
  for (const std::string& backend : backends_with_nothing_compared()) {
    text += fmt::format("nothing was compared on {}\n", backend);
  }
  return text + totals_text(seconds);
}

std::string Summary::counts_text() const { return verdict_counts(totals_); }

std::string Summary::totals_text(double seconds) const {
  std::string text = fmt::format("{} in {:.1f} s", verdict_counts(totals_), seconds);
  if (cached_ > 0) text += fmt::format(" ({} from the cache)", with_commas(cached_));
  return text + "\n";
}

std::vector<std::string> Summary::backends_with_nothing_compared() const {
  std::vector<std::string> idle;
  for (const auto& [backend, counts] : backends_) {
    if (evidence_.at(backend).is_lacking()) idle.push_back(backend);
  }
  return idle;
}

}  // namespace opcliff
