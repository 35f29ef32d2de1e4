#include "explain/finding.h"

#include "graph/sweep.h"
#include "support/text.h"

namespace opcliff {

Case failing_sample(const Finding& finding) {
  const Case& c = finding.reduced;
  if (!is_symbolic(c)) return c;
  // A death does not say which sample it was, and reduction has left only one besides the first.
  const int sample = finding.result.mismatch ? finding.result.sample : samples_of(c) - 1;
  return with_values_of(c, finding.seed, sample);
}

std::string inputs_text(const Case& c) {
  std::vector<std::string> parts;
  for (const Input& input : c.inputs) parts.push_back(input.name + ": " + swept_type_text(input));
  return join(parts, ", ");
}

size_t Experiments::add(std::string change, std::optional<Case> variant) {
  if (variant && lab_.shapes(*variant) == nullptr) variant.reset();
  variants_.emplace_back(std::move(change), std::move(variant));
  return variants_.size() - 1;
}

void Experiments::run() {
  std::vector<Case> cases;
  for (const auto& [change, variant] : variants_) {
    if (variant) cases.push_back(*variant);
  }
  const std::vector<Trial> trials = lab_.run_carefully(cases);
  auto trial = trials.begin();
  for (const auto& [change, variant] : variants_) {
    signs_.push_back(variant ? trial->sign : Sign::other);
    if (!variant) continue;
    if (trial->result.verdict != Verdict::invalid)
      finding_.rows.push_back({group_, change, *trial});
    ++trial;
  }
}

}  // namespace opcliff
