#include "explain/probes.h"

namespace opcliff {

size_t Experiments::add(std::string change, std::optional<Case> variant) {
  if (variant && prober_.shapes(*variant) == nullptr) variant.reset();
  variants_.emplace_back(std::move(change), std::move(variant));
  return variants_.size() - 1;
}

void Experiments::run() {
  std::vector<Case> cases;
  for (const auto& [change, variant] : variants_) {
    if (variant) cases.push_back(*variant);
  }
  const std::vector<Trial> trials = prober_.run_carefully(cases);
  auto trial = trials.begin();
  for (const auto& [change, variant] : variants_) {
    signs_.push_back(variant ? trial->sign : Sign::other);
    if (!variant) continue;
    if (trial->result.verdict != Verdict::invalid)
      finding_.experiments.push_back({group_, change, *trial});
    ++trial;
  }
}

}  // namespace opcliff
