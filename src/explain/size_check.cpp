#include "explain/size_check.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.h"

namespace opcliff {
namespace {

bool case_meets(const SizedCase& sized, const Condition& condition) {
  const TensorType* type = sized.type(condition.of);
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
  std::vector<const SizedCase*> failing;
  std::vector<const SizedCase*> passing;
  for (const auto& [sizes, sized] : space.cases()) {
    const Sign sign = prober.known(sized.hash).sign;
    if (sign != Sign::other) (sign == Sign::fails ? failing : passing).push_back(&sized);
  }
  const size_t dropped = std::erase_if(finding.conditions, [&](const Condition& condition) {
    const auto refuting = std::ranges::find_if(
        failing, [&](const SizedCase* c) { return !case_meets(*c, condition); });
    if (refuting == failing.end()) return false;
    finding.notes.push_back(
        fmt::format("No simple condition on sizes fits. Near the reduced case, `{}` needs {}; but "
                    "{} fails too.",
                    condition.of, summarise(condition), inputs_text((*refuting)->c)));
    return true;
  });
  const auto unexplained = std::ranges::find_if(passing, [&](const SizedCase* c) {
    return std::ranges::all_of(finding.conditions,
                               [&](const Condition& each) { return case_meets(*c, each); });
  });
  if (warned || dropped > 0 || unexplained == passing.end()) return;
  finding.notes.push_back(
      fmt::format("The conditions do not explain every run: {} meets them, and passes.",
                  inputs_text((*unexplained)->c)));
}

bool is_chance_bound(SizeSpace& space, const Shape& fails, const Shape& passes) {
  constexpr size_t kDrawsOfAPass = 8;
  Prober& prober = space.prober();
  const SizedCase* failing = space.at(fails);
  const SizedCase* passing = space.at(passes);
  if (failing == nullptr || passing == nullptr || space.is_large() || !prober.target().mismatch)
    return false;
  const auto count_failures = [&](const Case& c, size_t draws) {
    std::vector<Case> cases;
    for (size_t draw = 0; draw < draws; ++draw) cases.push_back(redrawn(c, draw));
    return std::ranges::count(prober.run(cases), Sign::fails, &Trial::sign);
  };
  if (count_failures(passing->c, 1) > 0) return true;
  // A real threshold can also hide on some values, but the size below it never fails.
  return count_failures(failing->c, 2) < 2 && count_failures(passing->c, kDrawsOfAPass) > 0;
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
    // A faint pass gets a note only if no pattern or bound accounts for it.
    const auto is_faded = [&](const auto& each) {
      return each.second == Sample::passes_faintly &&
             std::ranges::all_of(finding.conditions, [&](const Condition& condition) {
               return case_meets(*space.at(resized(base, i, each.first)), condition);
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
