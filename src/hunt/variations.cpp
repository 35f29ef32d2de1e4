#include "hunt/variations.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "graph/sweep.h"
#include "hunt/mutation.h"
#include "hunt/parameters.h"

namespace opcliff {
namespace {

constexpr int64_t kMostSweptBytes = 1 << 22;
constexpr int kMutationAttempts = 4;
constexpr int64_t kMostMutatedElements = 1 << 15;
/// The most elements that a kernel takes in one step; and how many tails a visit tries.
constexpr int64_t kWidestVector = 64;
constexpr int64_t kTailsOfAVisit = 32;

/// Whether one conversion of `base` could run `other` too.
bool is_same_program(const Case& base, const Case& other) {
  const auto same_step = [](const Step& a, const Step& b) {
    return a.args == b.args && a.kwargs == b.kwargs && a.module == b.module;
  };
  const auto same_input = [](const Input& a, const Input& b) {
    const auto* indices = std::get_if<RandInt>(&a.spec.fill);
    const auto* limited = std::get_if<RandInt>(&b.spec.fill);
    return (!a.spec.constant || a.spec.type == b.spec.type) &&
           (a.spec.type == b.spec.type || !std::holds_alternative<Given>(a.spec.fill)) &&
           (indices == nullptr || limited == nullptr || indices->high == limited->high);
  };
  return std::ranges::equal(base.steps, other.steps, same_step) &&
         std::ranges::equal(base.inputs, other.inputs, same_input);
}

/// Two axes that broadcast against each other multiply.
bool stays_within(int64_t elements, const Evaluation& shapes) {
  return std::ranges::all_of(shapes.steps, [&](const auto& step) {
    return std::ranges::all_of(step.second.results, [&](const TensorType& result) {
      return numel(result.shape) <= elements;
    });
  });
}

/// A kernel mostly changes its way at a power of two, and has a loop for what a vector leaves over.
int64_t size_near(int64_t own, Random& random) {
  const auto power = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(own) + 1));
  const auto tail = static_cast<int64_t>(random.bits() % 16) + 1;
  const Shape sizes = {1,          own / 2, own - tail, own - 1, own + 1,
                       own + tail, power,   power + 1,  2 * own, 4 * own};
  return std::max<int64_t>(random.pick(sizes), 1);
}

/// `first`, converted once and then run at the sizes of each of `later` too.
Case sweeping(Case first, std::span<const Case> later) {
  for (size_t i = 0; i < first.inputs.size(); ++i) {
    std::vector<Shape> shapes;
    for (const Case& other : later) shapes.push_back(other.inputs[i].spec.type.shape);
    set_sweep(first.inputs[i], shapes);
  }
  return first;
}

std::vector<size_t> groups_of_last_axes(const Sizer& sizer) {
  const auto is_last = [&](const Sizer::Site& site) {
    const Input* input = find_input(sizer.base(), site.owner);
    return input != nullptr && site.axis + 1 == input->spec.type.shape.size();
  };
  std::vector<size_t> groups;
  for (size_t group = 0; group < sizer.groups().size(); ++group) {
    if (std::ranges::any_of(sizer.groups()[group], is_last)) groups.push_back(group);
  }
  return groups;
}

/// The other groups at 3 where they can be. That is cheap, and with odd sizes a kernel that takes
/// its tensor as flat meets every tail too.
Shape small_and_odd_beside(const Sizer& sizer, size_t group) {
  Shape sizes = sizer.sizes();
  for (size_t other = 0; other < sizes.size(); ++other) {
    if (other == group || sizes[other] == 1) continue;
    const int64_t own = std::exchange(sizes[other], 3);
    if (!sizer.at(sizes)) sizes[other] = own;
  }
  return sizes;
}

}  // namespace

std::optional<Case> near_miss_of(Prober& prober, Case c, uint64_t seed) {
  const Evaluation* shapes = prober.shapes(c);
  if (shapes == nullptr || !can_be_mutated(c, *shapes)) return std::nullopt;
  const int64_t own = largest_tensor(c, *shapes);
  const int64_t most = own > kMostMutatedElements ? 2 * own : kMostMutatedElements;
  Random random(seed);
  const int wanted = random.chance(0.25) ? 2 : 1;
  int made = 0;
  for (int attempt = 0; attempt < kMutationAttempts && made < wanted; ++attempt) {
    Case changed = mutated(c, *shapes, random);
    const Evaluation* accepted = changed.id != c.id ? prober.shapes(changed) : nullptr;
    if (accepted == nullptr || !stays_within(most, *accepted)) continue;
    c = std::move(changed);
    shapes = accepted;
    ++made;
  }
  return made > 0 ? std::optional(std::move(c)) : std::nullopt;
}

std::optional<Case> made_symbolic(const Sizer& sizer, uint64_t seed) {
  const Case& c = sizer.base();
  if (std::ranges::any_of(c.steps, trusts_its_caller)) return std::nullopt;
  const size_t groups = sizer.sizes().size();
  for (size_t turn = 0; turn < groups; ++turn) {
    const size_t group = (seed + turn) % groups;
    Shape sizes = sizer.sizes();
    const int64_t own = sizes[group];
    std::vector<Case> later;
    for (const int64_t size : std::set<int64_t>{own / 2, own + 1, 2 * own, 4 * own + 33}) {
      sizes[group] = size;
      auto other = own > 1 ? sizer.at(sizes) : std::nullopt;
      if (other && is_same_program(c, *other) && input_bytes(*other) <= kMostSweptBytes) {
        later.push_back(std::move(*other));
      }
    }
    Case swept = sweeping(c, later);
    swept.id += "+symbolic";
    if (is_symbolic(swept)) return swept;
  }
  return std::nullopt;
}

std::vector<Case> at_every_tail(const Sizer& sizer, size_t visit, bool swept) {
  const std::vector<size_t> groups = groups_of_last_axes(sizer);
  if (groups.empty() || std::ranges::any_of(sizer.base().steps, trusts_its_caller)) return {};
  const size_t group = groups[visit / 2 % groups.size()];
  const int64_t first =
      kWidestVector + 1 + static_cast<int64_t>(visit) * kTailsOfAVisit % kWidestVector;
  Shape sizes = small_and_odd_beside(sizer, group);
  std::vector<Case> cases;
  for (sizes[group] = first; sizes[group] < first + kTailsOfAVisit; ++sizes[group]) {
    auto c = sizer.at(sizes);
    if (!c || input_bytes(*c) > kMostSweptBytes) continue;
    c->id += fmt::format("+length={}", sizes[group]);
    // A length that is written into the program takes a conversion of its own.
    swept = swept && (cases.empty() || is_same_program(cases[0], *c));
    cases.push_back(std::move(*c));
  }
  if (!swept || cases.size() < 2) return cases;
  Case all = sweeping(cases[0], std::span(cases).subspan(1));
  all.id = sizer.base().id + "+tails";
  return {all};
}

std::optional<Case> resized(const Sizer& sizer, Random& random) {
  const int64_t most_bytes = std::max(4 * input_bytes(sizer.base()), kMostSweptBytes);
  for (int attempt = 0; attempt < kMutationAttempts; ++attempt) {
    Shape sizes = sizer.sizes();
    for (int64_t& size : sizes) size = size_near(size, random);
    auto c = sizes != sizer.sizes() ? sizer.at(sizes) : std::nullopt;
    if (!c || input_bytes(*c) > most_bytes) continue;
    c->id += "+resized";
    return c;
  }
  return std::nullopt;
}

}  // namespace opcliff
