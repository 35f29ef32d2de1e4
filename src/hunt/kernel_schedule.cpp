#include "hunt/kernel_schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/calls.h"
#include "graph/kernel_step.h"
#include "reduce/calling.h"
#include "space/earlier_calls.h"
#include "space/edge_sizes.h"

namespace opcliff {
namespace {

constexpr size_t kKernelCasesInARound = 24;
/// Of the largest tensor: in most cases; and in the few that need a long axis.
constexpr double kUsualElements = 1 << 16;
constexpr double kMostElements = 1 << 22;
/// A usual case takes at most this share of what any one may.
constexpr double kUsualShareOfTime = 0.05;
/// How often a mix keeps out of a change that has failed or was rejected.
constexpr double kAvoidance = 0.9;
constexpr int64_t kLengthOfALongSum = 1 << 15;
constexpr std::array<int64_t, 2> kLengthsOfAMaskedRow = {3 << 11, 3 << 15};
/// Of the first two sizes, with and without gradients.
constexpr size_t kEarlyGiants = 4;
/// Each of an autotuner's configurations is compiled apart, for each dtype and kind of size.
constexpr size_t kEarlyConfigurations = 8;
constexpr double kChanceOfAConfiguration = 0.6;
/// The tier of the cases that take seconds, between which mixes begin.
constexpr int kSlowTier = 4;

/// The case in its float dtype that hides the least, where the example has another.
std::vector<Case> in_main_dtypes(const KernelSpace& space, const Case& c) {
  std::vector<Case> cases = {c};
  for (const Facet& facet : space.facets) {
    if (facet.kind != Facet::Kind::dtype || facet.find(option_in(c, facet)) == 0) continue;
    cases.push_back(with_option(c, facet.options[0]));
    cases.back().id += " " + choice_text(facet, facet.options[0]);
  }
  return cases;
}

std::string upstream_text(Upstream upstream) { return fmt::format("upstream={}", name(upstream)); }

}  // namespace

KernelSchedule::KernelSchedule(const KernelSpace& space, uint64_t seed)
    : space_(space), random_(seed) {
  const Case& base = space.forms.at(0).base;
  const double seconds = space.seconds_for(space.example);
  if (seconds <= space.most_seconds)
    plan(seconds <= kUsualShareOfTime * space.most_seconds ? 0 : kSlowTier, space.example);
  plan(0, base);
  if (base.backward) plan(0, without_backward(base));
  // A backward pass may skip what only the other gradients need.
  for (const Input& input : base.inputs) {
    if (!input.differentiated || std::ranges::count(base.inputs, true, &Input::differentiated) < 2)
      continue;
    Case alone = base;
    alone.id = "only the gradient of " + input.name;
    for (Input& each : alone.inputs) each.differentiated = each.name == input.name;
    plan(1, std::move(alone));
  }
  for (const Upstream each : base.backward ? std::vector{Upstream::transposed, Upstream::expanded}
                                           : std::vector<Upstream>()) {
    Case c = with_upstream(base, each);
    c.id = upstream_text(each);
    const size_t change = change_named(c.id);
    for (Case& one : in_main_dtypes(space, c)) plan(0, std::move(one), change);
  }
  for (Case& c : after_other_calls(space, base)) plan(1, std::move(c));
  // What an earlier call has chosen or cached may be enough for any small size.
  for (Case& c : after_other_calls(space, with_tails(base))) plan(2, std::move(c));
  plan_options();
  // The first come early, as a giant's fault takes the longest to explain.
  std::vector<Case> giants = space.has_giants ? giant_cases(space) : std::vector<Case>();
  for (size_t i = 0; i < giants.size(); ++i) plan(i < kEarlyGiants ? 1 : 3, std::move(giants[i]));
  plan_sizes();
  plan_pairs();
  plan_long_sums();
  plan_long_masks();
}

size_t KernelSchedule::change_named(const std::string& text) {
  const auto [known, is_new] = numbers_.emplace(text, changes_.size());
  if (is_new) changes_.push_back({text});
  return known->second;
}

void KernelSchedule::plan(int tier, Case c, size_t change) {
  if (!space_.has(c)) return;
  planned_.emplace(tier, CaseDraw{.subject = change,
                                  .seed = 1,
                                  .source = CaseDraw::Source::kernel,
                                  .ready = std::make_shared<const Case>(std::move(c))});
}

void KernelSchedule::plan_options() {
  const KernelForm& first = space_.forms[0];
  for (const Facet& facet : space_.facets) {
    for (const Facet::Option& option : facet.options) {
      Case c = space_.choosing(first.base, option);
      c.id = choice_text(facet, option);
      const size_t change = change_named(c.id);
      if (option.name == option_in(first.base, facet) || option.name != option_in(c, facet))
        continue;
      if (facet.of == kConfiguration) {
        plan(facet.find(option.name) < kEarlyConfigurations ? 2 : 3, c, change);
        const Case ragged = with_tails(c);
        plan(3, ragged);
        plan_in_16_bits(ragged, 3);
        continue;
      }
      const bool is_dtype = facet.kind == Facet::Kind::dtype;
      for (Case& each : is_dtype ? std::vector{c} : in_main_dtypes(space_, c))
        plan(facet.kind == Facet::Kind::values ? 1 : 0, std::move(each), change);
      // Values that are harmless in float32 may overflow or vanish in a 16-bit step.
      if (facet.kind == Facet::Kind::values) plan_in_16_bits(c, 2);
    }
  }
  for (const KernelForm& form : std::span(space_.forms).subspan(1)) {
    const size_t change = change_named(form.base.id);
    plan(0, form.base, change);
  }
}

/// The case with a ragged end on each axis, and a last one of several blocks.
Case KernelSchedule::with_tails(const Case& plain) const {
  constexpr int64_t kRaggedLength = 261;
  const KernelForm& form = space_.forms[0];
  const Shape own = form.sizes_in(form.base);
  std::map<size_t, int64_t> wanted;
  for (size_t i = 0; i < own.size(); ++i) {
    const int64_t size = i + 1 == own.size() ? kRaggedLength : own[i] + 1;
    wanted[i] = nearest_admitted(space_, form.dimensions[i], size).value_or(own[i]);
  }
  Case ragged = space_.resized(form, plain, sizes_with(wanted, 4 * kUsualElements).value_or(own));
  ragged.id += " with tails";
  return ragged;
}

void KernelSchedule::plan_in_16_bits(const Case& wide, int first_tier) {
  for (const Facet& facet : space_.facets) {
    for (const auto& [dtype, tier] :
         {std::pair("float16", first_tier), {"bfloat16", first_tier + 1}}) {
      if (facet.kind != Facet::Kind::dtype || facet.find(dtype) == facet.options.size() ||
          option_in(wide, facet) == dtype)
        continue;
      Case c = space_.choosing(wide, facet.options[facet.find(dtype)]);
      c.id += fmt::format(" of {}", dtype);
      plan(tier, std::move(c));
    }
  }
}

std::optional<Shape> KernelSchedule::sizes_with(const std::map<size_t, int64_t>& wanted,
                                                double most_elements) const {
  const KernelForm& form = space_.forms[0];
  Shape sizes = form.sizes_in(form.base);
  for (const auto& [dimension, size] : wanted) sizes[dimension] = size;
  const auto fits = [&](double elements, double seconds) {
    return form.elements_at(sizes) <= elements && space_.seconds_for(form, sizes) <= seconds;
  };
  // A kernel is likeliest to take the example's own sizes, so they are halved only as needed.
  while (!fits(most_elements, kUsualShareOfTime * space_.most_seconds)) {
    std::optional<size_t> longest;
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (!wanted.contains(i) && sizes[i] > 3 && space_.admits(form.dimensions[i], sizes[i] / 2) &&
          (!longest || sizes[i] > sizes[*longest]))
        longest = i;
    }
    if (!longest || (sizes[*longest] <= 16 && fits(most_elements, space_.most_seconds))) break;
    sizes[*longest] /= 2;
  }
  return fits(kMostElements, space_.most_seconds) ? std::optional(sizes) : std::nullopt;
}

void KernelSchedule::plan_sizes() {
  const KernelForm& form = space_.forms[0];
  const Shape own = form.sizes_in(form.base);
  // Dimensions take turns, and neighbouring sizes follow each other, as they share compiled code.
  std::multimap<std::pair<int, int64_t>, size_t> edges;
  for (size_t i = 0; i < own.size(); ++i) {
    const int64_t usual = length_of(space_.example, form.dimensions[i].leader()).value_or(own[i]);
    for (const auto& [size, tier] : edge_sizes(space_, form.dimensions[i], usual))
      edges.emplace(std::pair(tier, size), i);
  }
  for (const auto& [edge, i] : edges) {
    const auto& [tier, size] = edge;
    const auto sizes = sizes_with({{i, size}}, 4 * kUsualElements);
    if (!sizes) continue;
    Case c = space_.resized(form, form.base, *sizes);
    c.id = fmt::format("{}={}", axis_name(form.dimensions[i].leader()), size);
    const size_t change = change_named(c.id);
    changes_[change].axis = form.dimensions[i].leader();
    changes_[change].size = size;
    const bool is_slow =
        form.elements_at(*sizes) > 8 * kUsualElements ||
        space_.seconds_for(form, *sizes) > 4 * kUsualShareOfTime * space_.most_seconds;
    for (Case& each : in_main_dtypes(space_, c))
      plan(is_slow ? kSlowTier + tier : tier, std::move(each), change);
  }
}

void KernelSchedule::plan_pairs() {
  const KernelForm& form = space_.forms[0];
  // Multiples of most blocks, so that a fault of tails does not hide one of size.
  for (const int64_t size : {160, 640, 1152, 1920}) {
    for (size_t i = 0; i < form.dimensions.size(); ++i) {
      for (size_t j = i + 1; j < form.dimensions.size(); ++j) {
        const auto sizes = sizes_with({{i, size}, {j, size}}, 4 * kUsualElements);
        if (!sizes) continue;
        Case c = space_.resized(form, form.base, *sizes);
        c.id = fmt::format("{}={}={}", axis_name(form.dimensions[i].leader()),
                           axis_name(form.dimensions[j].leader()), size);
        plan(size < 1024 ? 2 : kSlowTier, in_main_dtypes(space_, c).back());
      }
    }
  }
}

void KernelSchedule::plan_long_sums() {
  const KernelForm& form = space_.forms[0];
  for (size_t i = 0; i < form.dimensions.size(); ++i) {
    const auto sizes = sizes_with({{i, kLengthOfALongSum}}, 4 * kUsualElements);
    if (!sizes) continue;
    for (const char* dtype : {"bfloat16", "float16"}) {
      Case c = space_.resized(form, form.base, *sizes);
      for (const Facet& facet : space_.facets) {
        const size_t place = facet.find(facet.kind == Facet::Kind::dtype ? dtype : "positive");
        if (place < facet.options.size()) c = space_.choosing(std::move(c), facet.options[place]);
      }
      c.id = fmt::format("{}={} of positive {}", axis_name(form.dimensions[i].leader()),
                         kLengthOfALongSum, dtype);
      plan(2, std::move(c));
    }
  }
}

/// A kernel walks a row in blocks only where that is longer than its largest.
void KernelSchedule::plan_long_masks() {
  const KernelForm& form = space_.forms[0];
  for (const Facet& facet : space_.facets) {
    const size_t masked = facet.find("masked");
    if (facet.kind != Facet::Kind::values || masked == facet.options.size()) continue;
    const auto row = std::ranges::find_if(
        form.dimensions, [&](const Dimension& each) { return each.has({facet.of, -1}); });
    if (row == form.dimensions.end()) continue;
    for (const int64_t length : kLengthsOfAMaskedRow) {
      const auto place = static_cast<size_t>(row - form.dimensions.begin());
      const auto sizes = sizes_with({{place, length}}, 4 * kUsualElements);
      if (!sizes) continue;
      Case c = space_.choosing(space_.resized(form, form.base, *sizes), facet.options[masked]);
      c.id = fmt::format("{}={} of masked values", axis_name(row->leader()), length);
      plan(2, std::move(c));
    }
  }
}

bool KernelSchedule::is_avoided(const std::string& text) {
  const auto known = numbers_.find(text);
  if (known == numbers_.end()) return false;
  const Change& change = changes_[known->second];
  return (change.failed || (change.rejected && !change.right)) && random_.chance(kAvoidance);
}

int64_t KernelSchedule::draw_size(const Dimension& dimension, int64_t usual, int64_t most) {
  Shape right = {usual};
  for (const Change& each : changes_) {
    if (each.axis == dimension.leader() && each.right && !each.failed && each.size > 0 &&
        each.size <= most)
      right.push_back(each.size);
  }
  if (random_.chance(0.6)) return random_.pick(right);
  // A kernel that needs a multiple of some number has been right only on those.
  int64_t step = 0;
  for (const int64_t size : right) step = std::gcd(step, size);
  if (right.size() < 3 || !random_.chance(kAvoidance)) step = 1;
  const double size = std::pow(static_cast<double>(std::max<int64_t>(most, 2)), random_.unit());
  return nearest_admitted(space_, dimension, (static_cast<int64_t>(size) + step - 1) / step * step)
      .value_or(usual);
}

std::optional<Case> KernelSchedule::mixed() {
  const KernelForm& form =
      random_.chance(0.7) ? space_.forms[0] : space_.forms[random_.bits() % space_.forms.size()];
  if (is_avoided(form.base.id)) return std::nullopt;
  const double slack = random_.chance(0.03) ? 16 : 1;
  const Shape own = form.sizes_in(form.base);
  Shape sizes = own;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (random_.chance(0.8))
      sizes[i] = draw_size(form.dimensions[i], own[i], random_.chance(0.7) ? 300 : 20'000);
  }
  if (form.elements_at(sizes) > slack * std::max(kUsualElements, form.elements_at(own)) ||
      space_.seconds_for(form, sizes) >
          slack * std::max(kUsualShareOfTime * space_.most_seconds, space_.base_seconds))
    return std::nullopt;
  Case c = space_.resized(form, form.base, sizes);
  const double chance = std::min(0.4, 2.0 / static_cast<double>(space_.facets.size() + 1));
  for (const Facet& facet : space_.facets) {
    const bool is_dtype = facet.kind == Facet::Kind::dtype;
    const double own_chance = facet.of == kConfiguration ? kChanceOfAConfiguration : chance;
    if (facet.options.size() < 2 || !random_.chance(is_dtype ? 0.5 : own_chance)) continue;
    // Each dtype is compiled apart, so most cases keep to two.
    const Facet::Option option =
        is_dtype && random_.chance(0.5) ? facet.options[0] : random_.pick(facet.options);
    // Two kinds of hard value together may leave the range in which the reference was tried.
    const auto is_hard = [&](const Facet& other) {
      return other.kind == Facet::Kind::values && other.find(option_in(c, other)) > 0;
    };
    if (facet.kind == Facet::Kind::values && std::ranges::any_of(space_.facets, is_hard)) continue;
    if (!is_avoided(choice_text(facet, option))) c = space_.choosing(std::move(c), option);
  }
  if (c.backward && random_.chance(0.15)) c = without_backward(std::move(c));
  const Upstream sent = random_.chance(0.5) ? Upstream::transposed : Upstream::expanded;
  if (random_.chance(0.4) && !is_avoided(upstream_text(sent)))
    c = with_upstream(std::move(c), sent);
  c.id = fmt::format("mix {}", ++mixes_);
  for (Input& input : c.inputs)
    input.stream = fmt::format("{}_{}", input.name, random_.bits() % 1000);
  if (random_.chance(0.02)) {
    if (const std::vector<Case> longer = after_other_calls(space_, c); !longer.empty())
      return random_.pick(longer);
  }
  return space_.has(c) ? std::optional(std::move(c)) : std::nullopt;
}

std::vector<CaseDraw> KernelSchedule::next_round(size_t /*matched*/) {
  constexpr int kMostMixesTried = 2000;
  std::vector<CaseDraw> round;
  for (int tries = 0; round.size() < kKernelCasesInARound; ++tries) {
    const int tier = planned_.empty() ? INT_MAX : planned_.begin()->first;
    // Mixes get a quarter of a round from the third tier on, and all but one case beside slow ones.
    const size_t share = tier < 2 ? SIZE_MAX : tier < kSlowTier ? kKernelCasesInARound * 3 / 4 : 2;
    if (!planned_.empty() && round.size() < share) {
      round.push_back(std::move(planned_.extract(planned_.begin()).mapped()));
    } else if (auto c = tries < kMostMixesTried ? mixed() : space_.forms[0].base) {
      round.push_back({.seed = 1,
                       .source = CaseDraw::Source::kernel,
                       .ready = std::make_shared<const Case>(std::move(*c))});
    }
  }
  return round;
}

void KernelSchedule::record(const CaseDraw& draw, Verdict verdict, int /*sample*/) {
  Change& change = changes_.at(draw.subject);
  change.right = change.right || was_compared(verdict);
  // One of its dtypes may be all that the kernel rejects.
  if (verdict == Verdict::unsupported || verdict == Verdict::invalid) change.rejected = true;
  if (is_fault(verdict) && verdict != Verdict::imprecise) change.failed = true;
}

}  // namespace opcliff
