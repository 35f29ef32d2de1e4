#include "explain/size_check.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.h"

namespace opcliff {
namespace {

bool case_meets(Prober& prober, const Case& c, const Condition& condition) {
  const TensorType* type = type_of(c, *prober.shapes(c), {condition.of});
  return type == nullptr || allows(condition, *type);
}

std::string sizes_text(const Samples& samples, Sample wanted) {
  constexpr size_t kShown = 10;
  std::vector<std::string> sizes;
  for (const auto& [size, sample] : samples) {
    if (sample == wanted) sizes.push_back(std::to_string(size));
  }
  const bool cut = sizes.size() > kShown;
  if (cut) sizes.resize(kShown);
  return join(sizes, ", ") + (cut ? " and others" : "");
}

}  // namespace

void check_size_conditions(SizeSpace& space, Finding& finding, bool warned) {
  Prober& prober = space.prober();
  std::vector<const Case*> failing;
  std::vector<const Case*> passing;
  for (const auto& [sizes, c] : space.cases()) {
    const Sign sign = prober.known(c).sign;
    if (sign != Sign::other) (sign == Sign::fails ? failing : passing).push_back(&c);
  }
  const size_t dropped = std::erase_if(finding.conditions, [&](const Condition& condition) {
    const auto refuting = std::ranges::find_if(
        failing, [&](const Case* c) { return !case_meets(prober, *c, condition); });
    if (refuting == failing.end()) return false;
    finding.notes.push_back(
        fmt::format("No simple condition on sizes fits. Near the reduced case, `{}` needs {}; but "
                    "{} fails too.",
                    condition.of, summarise(condition), inputs_text(**refuting)));
    return true;
  });
  const auto unexplained = std::ranges::find_if(passing, [&](const Case* c) {
    return std::ranges::all_of(finding.conditions,
                               [&](const Condition& each) { return case_meets(prober, *c, each); });
  });
  if (warned || dropped > 0 || unexplained == passing.end()) return;
  finding.notes.push_back(
      fmt::format("The conditions do not explain every run: {} meets them, and passes.",
                  inputs_text(**unexplained)));
}

bool is_chance_bound(SizeSpace& space, const Shape& fails, const Shape& passes) {
  constexpr size_t kDrawsOfAPass = 8;
  Prober& prober = space.prober();
  const Case* failing = space.at(fails);
  const Case* passing = space.at(passes);
  if (failing == nullptr || passing == nullptr || space.is_large() || !prober.target().mismatch)
    return false;
  const auto count_failures = [&](const Case& c, size_t draws) {
    std::vector<Case> cases;
    for (size_t draw = 0; draw < draws; ++draw) cases.push_back(redrawn(c, draw));
    return std::ranges::count(prober.run(cases), Sign::fails, &Trial::sign);
  };
  if (count_failures(*passing, 1) > 0) return true;
  // A real threshold can also hide on some values, but the size below it never fails.
  return count_failures(*failing, 2) < 2 && count_failures(*passing, kDrawsOfAPass) > 0;
}

void note_irregular_sizes(SizeSpace& space, const Shape& base, const SizeSurvey& survey,
                          Finding& finding) {
  for (size_t i = 0; i < space.count(); ++i) {
    const Samples samples = space.along(base, i);
    const Sizer::Site& site = space.sizer().groups()[i][0];
    const TensorType* type = space.type_at(base, site.owner);
    if (type == nullptr) continue;
    const std::string axis = fmt::format(
        "axis {} of `{}`", static_cast<int64_t>(site.axis) - std::ssize(type->shape), site.owner);
    if (survey.irregular.contains(i)) {
      finding.notes.push_back(
          fmt::format("No simple condition on {} fits: it fails at {}, and passes at {}.", axis,
                      sizes_text(samples, Sample::fails), sizes_text(samples, Sample::passes)));
    }
    // A pass that a pattern or a bound accounts for needs no excuse.
    const auto is_faded = [&](const auto& each) {
      return each.second == Sample::passes_faintly &&
             std::ranges::all_of(finding.conditions, [&](const Condition& condition) {
               return case_meets(space.prober(), *space.at(resized(base, i, each.first)),
                                 condition);
             });
    };
    if (std::ranges::any_of(samples, is_faded)) {
      finding.notes.push_back(fmt::format(
          "The error fades as {} grows, so a large case may pass although the fault is there.",
          axis));
    }
  }
}

}  // namespace opcliff
