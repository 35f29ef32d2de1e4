#include "model/drift_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/wording.h"
#include "support/text.h"

namespace opcliff {

std::string drift_text(const Model& model, const std::vector<Drift>& drifts, Dtype precision) {
  constexpr size_t kDepths = 8;
  const auto overflow = std::ranges::find_if(drifts, &Drift::overflows);
  const auto count = static_cast<size_t>(overflow - drifts.begin());
  std::string text;
  if (count > 0)
    text = fmt::format("relative error of eager {} against float32, by depth:\n", name(precision));
  const size_t depths = std::min(kDepths, count);
  for (size_t depth = 0; depth < depths; ++depth) {
    const auto stretch = std::span(drifts).subspan(
        depth * count / depths, (depth + 1) * count / depths - depth * count / depths);
    const Drift& worst = *std::ranges::max_element(stretch, {}, &Drift::error);
    const double length = std::clamp(4 * (5 + std::log10(std::max(worst.error, 1e-5))), 0.0, 20.0);
    const Site& site = model.sites.at(worst.step);
    text += fmt::format(
        "  {:>3}%  {:7.1e}  {:<20}  {}\n", 100 * (depth + 1) * count / depths / drifts.size(),
        worst.error, std::string(static_cast<size_t>(length), '#'),
        one_line(site.module.empty() ? std::string(base_name(site.op)) : site.module, 100));
  }
  if (overflow == drifts.end()) return text;
  return text + fmt::format("first overflow in {}: {}, which reaches {:.3g} in float32\n",
                            name(precision), site_text(model.sites.at(overflow->step)),
                            overflow->largest);
}

}  // namespace opcliff
