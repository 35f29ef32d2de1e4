#include "hunt/variations.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "graph/sweep.h"
#include "graph/wire.h"
#include "hunt/crossing.h"
#include "hunt/parameters.h"
#include "support/hash.h"

namespace opcliff {
namespace {

constexpr int64_t kMostSweptBytes = 1 << 22;
constexpr int kMutationAttempts = 4;
constexpr int64_t kMostMutatedElements = 1 << 15;
/// The most elements that a kernel takes in one step; and how many tails a visit tries.
constexpr int64_t kWidestVector = 64;
constexpr int64_t kTailsOfAVisit = 32;
constexpr int kSmallSizesOfASweep = 32;
constexpr int64_t kMostSweptElements = 1 << 19;

/// The trace of a changed case, if it is valid and not much larger than the `elements` that it had.
const Evaluation* accepted_change(Prober& prober, const std::optional<Case>& changed,
                                  int64_t elements) {
  const int64_t most = elements > kMostMutatedElements ? 2 * elements : kMostMutatedElements;
  const Evaluation* shapes = changed ? prober.shapes(*changed) : nullptr;
  const bool fits = shapes != nullptr && largest_tensor(*changed, *shapes) <= most &&
                    has_defined_casts(*changed, *shapes);
  return fits ? shapes : nullptr;
}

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

int64_t first_length(size_t visit) {
  return kWidestVector + 1 + static_cast<int64_t>(visit) * kTailsOfAVisit % kWidestVector;
}

/// Gathers the sizes that one conversion of a case can run. It moves two groups of axes at most, as
/// each symbolic one makes an export slower, and likelier to tie sizes together.
class SizeSweep {
 public:
  SizeSweep(Prober& prober, const Sizer& sizer, size_t visit, Random& random)
      : prober_(prober), sizer_(sizer), sizes_(sizer.sizes()) {
    std::vector<size_t> free;
    for (size_t group = 0; group < sizes_.size(); ++group) {
      Shape other = sizes_;
      other[group] += 1;
      const auto c = sizes_[group] > 1 ? sizer.at(other) : std::nullopt;
      if (c && is_same_program(sizer.base(), *c)) free.push_back(group);
    }
    std::vector<size_t> last = groups_of_last_axes(sizer);
    std::erase_if(last, [&](size_t group) { return std::ranges::count(free, group) == 0; });
    if (free.empty()) return;
    moved_ = {last.empty() ? random.pick(free) : last[visit / 2 % last.size()]};
    std::erase(free, moved_[0]);
    if (!free.empty()) moved_.push_back(random.pick(free));
    sizes_ = small_and_odd_beside(sizer, moved_[0]);
  }

  void add_tails(size_t visit) {
    Shape sizes = sizes_;
    for (int64_t tail = 0; tail < kTailsOfAVisit && !moved_.empty(); ++tail) {
      sizes[moved_[0]] = first_length(visit) + tail;
      add(sizes);
    }
  }

  void add_small_sizes(Random& random) {
    Shape sizes = sizes_;
    for (int left = kSmallSizesOfASweep; left > 0; --left) {
      for (const size_t group : moved_)
        sizes[group] = random.between(2, random.chance(0.5) ? 9 : 64);
      add(sizes);
    }
  }

  /// An axis stops short where a result grows faster than it does, as one of all pairs would.
  void add_thresholds(int64_t most_elements) {
    for (const size_t group : moved_) {
      Shape sizes = sizes_;
      int64_t each = 0;
      for (const int64_t length : {257, 2049, 16385, 65537}) {
        if (length > most_elements || each * length > kMostSweptElements) break;
        sizes[group] = length;
        const int64_t elements = add(sizes);
        if (elements == 0 || (each > 0 && elements > 2 * each * length)) break;
        each = elements / length + 1;
      }
    }
  }

  std::optional<Case> as_one_case() const {
    if (cases_.size() < 2) return std::nullopt;
    Case all = sweeping(cases_[0], std::span(cases_).subspan(1));
    all.id = fmt::format("{}+sizes={}+{}", sizer_.base().id, cases_.size() - medium_, medium_);
    return all;
  }

 private:
  /// Gives the elements of its largest tensor; 0 if it is left out.
  int64_t add(const Shape& sizes) {
    auto c = !moved_.empty() && tried_.insert(sizes).second ? sizer_.at(sizes) : std::nullopt;
    if (!c || input_bytes(*c) > kMostSweptBytes ||
        (!cases_.empty() && !is_same_program(cases_[0], *c)))
      return 0;
    const int64_t elements = largest_tensor(*c, *prober_.shapes(*c));
    medium_ += elements > 2 * kMostMutatedElements ? 1 : 0;
    cases_.push_back(std::move(*c));
    return elements;
  }

  Prober& prober_;
  const Sizer& sizer_;
  Shape sizes_;
  std::vector<size_t> moved_;
  std::set<Shape> tried_;
  std::vector<Case> cases_;
  size_t medium_ = 0;
};

}  // namespace

std::optional<Case> near_miss_of(Prober& prober, Case c, uint64_t seed, Leaning leaning) {
  const Evaluation* shapes = prober.shapes(c);
  if (shapes == nullptr || !can_be_mutated(c)) return std::nullopt;
  const int64_t own = largest_tensor(c, *shapes);
  Random random(seed);
  // Most changes of axes fit only where sizes are equal, and that is also where they go unchecked.
  if (!leaning.keeps_sizes && !leaning.explores && random.chance(0.3)) {
    Case equal = c;
    changes::equalise(equal, random.between(3, 4));
    if (const Evaluation* accepted = prober.shapes(equal)) {
      c = std::move(equal);
      shapes = accepted;
    }
  }
  const int wanted = !leaning.explores && random.chance(0.3) ? 2 : 1;
  int made = 0;
  for (int kinds = 0; kinds < wanted + 1 && made < wanted && can_be_mutated(c); ++kinds) {
    // A kind gets several tries, or those whose changes are mostly rejected would be rare.
    Mutations mutations = mutations_of(c, *shapes, random, leaning);
    leaning.turn.reset();
    for (int attempt = 0; attempt < kMutationAttempts; ++attempt) {
      std::optional<Case> changed = mutations.next(c, random);
      const Evaluation* accepted = accepted_change(prober, changed, own);
      if (accepted == nullptr) continue;
      c = std::move(*changed);
      shapes = accepted;
      ++made;
      break;
    }
  }
  return made > 0 ? std::optional(std::move(c)) : std::nullopt;
}

std::optional<Case> near_miss_in_turn(Prober& prober, const Case& c, size_t turn) {
  const Evaluation* shapes = prober.shapes(c);
  if (shapes == nullptr || !can_be_mutated(c)) return std::nullopt;
  Random order(hash64(content_hash(c)));
  const std::vector<Turn> turns = every_mutation(c, *shapes, order);
  if (turns.empty()) return std::nullopt;
  Random random(order.bits() + turn);
  Case equal = c;
  changes::equalise(equal, random.between(3, 4));
  const bool again = turn / turns.size() % 2 == 1;
  for (const Case* base : std::array<const Case*, 2>{again ? &equal : &c, again ? &c : &equal}) {
    const Evaluation* own = prober.shapes(*base);
    if (own == nullptr) continue;
    auto changed = mutation_at(*base, *own, turns[turn % turns.size()]).next(*base, random);
    if (accepted_change(prober, changed, largest_tensor(c, *shapes)) != nullptr) return changed;
  }
  return std::nullopt;
}

std::optional<Case> crossed(Prober& prober, const Case& root,
                            std::span<const std::shared_ptr<const Case>> near_misses) {
  const Evaluation* shapes = prober.shapes(root);
  if (shapes == nullptr) return std::nullopt;
  Case c = *near_misses[0];
  const std::string own = content_hash(c);
  for (const std::shared_ptr<const Case>& other : near_misses.subspan(1)) {
    std::optional<Case> changed = with_change_of(root, *other, c);
    if (content_hash(*changed) == content_hash(c) ||
        accepted_change(prober, changed, largest_tensor(root, *shapes)) == nullptr)
      continue;
    c = std::move(*changed);
    c.id += other->id.substr(other->id.rfind('+'));
  }
  return content_hash(c) != own ? std::optional(std::move(c)) : std::nullopt;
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

std::vector<Case> at_every_tail(const Sizer& sizer, size_t visit) {
  const std::vector<size_t> groups = groups_of_last_axes(sizer);
  if (groups.empty()) return {};
  const size_t group = groups[visit / 2 % groups.size()];
  Shape sizes = small_and_odd_beside(sizer, group);
  std::vector<Case> cases;
  for (int64_t tail = 0; tail < kTailsOfAVisit; ++tail) {
    sizes[group] = first_length(visit) + tail;
    auto c = sizer.at(sizes);
    if (!c || input_bytes(*c) > kMostSweptBytes) continue;
    c->id += fmt::format("+length={}", sizes[group]);
    cases.push_back(std::move(*c));
  }
  return cases;
}

std::optional<Case> at_every_size(Prober& prober, const Case& c, size_t visit,
                                  int64_t most_elements, Random& random) {
  const Sizer sizer(prober, c);
  SizeSweep sweep(prober, sizer, visit, random);
  sweep.add_tails(visit);
  sweep.add_small_sizes(random);
  sweep.add_thresholds(most_elements);
  return sweep.as_one_case();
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
