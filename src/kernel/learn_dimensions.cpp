// Finds which of a kernel's axes are tied, by asking the reference which can be doubled together.

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/calls.h"
#include "kernel/learner.h"
#include "oracle/traits.h"
#include "space/edge_sizes.h"

namespace opcliff {
namespace {

using Members = std::vector<Dimension::Member>;

constexpr size_t kMostCandidates = 192;
/// An axis may be so many times another, as a fused projection is of its parts.
constexpr int64_t kMostTimes = 8;

int64_t place_from_front(const Case& c, const Axis& axis) {
  return std::ssize(find_input(c, axis.input)->spec.type.shape) + axis.place;
}

/// The other axes whose lengths could follow from the leader's; the equal ones first.
Members related_to(const Case& c, const Axis& leader, const std::vector<Axis>& others) {
  const int64_t size = *length_of(c, leader);
  Members related;
  for (const Axis& axis : others) {
    const int64_t length = *length_of(c, axis);
    if (length == size) related.push_back({axis});
    if (length == size + 1) related.push_back({axis, 1, 1});
    if (size > 1 && length > size + 1 && length % size == 0 && length / size <= kMostTimes)
      related.push_back({axis, length / size});
  }
  return related;
}

/// The fewest members first. But an axis of length 1 can often grow alone, by broadcasting, where
/// the kernel means it to be tied to those that it lines up with.
std::vector<Dimension> candidates_for(const Case& c, const Axis& leader, const Members& related) {
  std::vector<Dimension> candidates;
  const auto add = [&](const auto& is_member) {
    Members members = {{leader}};
    for (size_t i = 0; i < related.size(); ++i) {
      if (is_member(related[i], i)) members.push_back(related[i]);
    }
    candidates.push_back({std::move(members)});
  };
  const auto is_equal = [](const Dimension::Member& each, size_t /*i*/ = 0) {
    return each.times == 1 && each.plus == 0;
  };
  const auto at_end = [&](const Dimension::Member& each, size_t /*i*/ = 0) {
    return is_equal(each) && each.axis.place == leader.place;
  };
  const auto at_front = [&](const Dimension::Member& each, size_t /*i*/ = 0) {
    return is_equal(each) && place_from_front(c, each.axis) == place_from_front(c, leader);
  };
  if (*length_of(c, leader) == 1) {
    add([&](const auto& each, size_t) { return at_end(each) || at_front(each); });
    add(at_end);
    add(at_front);
  }
  const size_t subsets = size_t{1} << std::min<size_t>(related.size(), 14);
  for (int count = 0; count <= std::ssize(related); ++count) {
    for (size_t mask = 0; mask < subsets && candidates.size() < kMostCandidates; ++mask) {
      if (std::popcount(mask) == count)
        add([&](const auto&, size_t i) { return (mask >> i & 1U) != 0; });
    }
  }
  if (candidates.size() < kMostCandidates) return candidates;
  add(at_end);
  add(at_front);
  add(is_equal);
  add([](const auto&, size_t) { return true; });
  return candidates;
}

std::optional<Dimension> dimension_led_by(const Learner& learner, const Case& c, const Axis& leader,
                                          const std::vector<Axis>& others) {
  const int64_t size = *length_of(c, leader);
  const std::vector<Dimension> candidates =
      candidates_for(c, leader, related_to(c, leader, others));
  // A size that cannot grow may be the length of a table that the reference holds.
  for (const int64_t other : {std::max<int64_t>(2 * size, 2), size / 2}) {
    for (const Dimension& each : other > 1 ? candidates : std::vector<Dimension>()) {
      if (learner.trace(learner.space.resized({c, {each}}, c, {other}))) return each;
    }
  }
  return std::nullopt;
}

std::vector<Axis> axes_in(const Case& c) {
  std::vector<Axis> axes;
  for (const Input& input : c.inputs) {
    for (int place = -static_cast<int>(input.spec.type.shape.size()); place < 0; ++place)
      axes.push_back({input.name, place});
  }
  return axes;
}

std::vector<Dimension> dimensions_of(const Learner& learner, const Case& c) {
  const std::vector<Axis> all = axes_in(c);
  std::vector<Axis> open = all;
  std::erase_if(open, [&](const Axis& each) { return learner.space.fixed.contains(each.input); });
  std::ranges::stable_sort(open, {}, [&](const Axis& each) { return length_of(c, each); });
  std::vector<Dimension> dimensions;
  while (!open.empty()) {
    const Axis leader = open.front();
    open.erase(open.begin());
    auto found = dimension_led_by(learner, c, leader, open);
    if (!found) continue;
    for (const Dimension::Member& member : found->members) std::erase(open, member.axis);
    dimensions.push_back(std::move(*found));
  }
  std::ranges::sort(dimensions, {},
                    [&](const Dimension& each) { return std::ranges::find(all, each.leader()); });
  return dimensions;
}

/// An integer that equals a length is taken to be that length. The reference may not read it, and
/// so could not tell.
std::vector<KernelSpace::Count> counts_in(Case c) {
  std::vector<KernelSpace::Count> counts;
  const std::vector<int64_t*> integers = integers_in(c);
  const std::vector<Axis> axes = axes_in(c);
  for (size_t place = 0; place < integers.size(); ++place) {
    const int64_t value = *integers[place];
    // Smaller ones mostly name an axis.
    if (value < 3) continue;
    const auto axis =
        std::ranges::find(axes, value, [&](auto& each) { return *length_of(c, each); });
    const auto whole = std::ranges::find(
        c.inputs, value, [](const Input& each) { return numel(each.spec.type.shape); });
    if (axis != axes.end() && (whole == c.inputs.end() || whole->spec.type.shape.size() == 1 ||
                               whole->name != axis->input)) {
      counts.push_back({place, axis->input, axis->place});
    } else if (whole != c.inputs.end()) {
      counts.push_back({place, whole->name});
    }
  }
  return counts;
}

/// The elements of each input, and of each tensor that the reference makes.
std::vector<double> elements_in(const Case& c, const Evaluation& trace) {
  std::vector<double> counts;
  const auto add = [&](const TensorType& type) {
    counts.push_back(static_cast<double>(std::max<int64_t>(numel(type.shape), 1)));
  };
  for (const Input& input : c.inputs) add(input.spec.type);
  for (const Call& call : trace.steps.at(c.steps[0].name).calls) {
    std::ranges::for_each(call.results, add);
    if (scores_of(call) > 0) counts.push_back(static_cast<double>(scores_of(call)));
  }
  return counts;
}

std::vector<KernelForm::Term> terms_in(const Learner& learner, const KernelForm& form) {
  const auto elements_at = [&](const Shape& sizes) {
    const Case c = learner.space.resized(form, forward_only(form.base), sizes);
    const auto trace = learner.trace(c);
    return trace ? elements_in(c, *trace) : std::vector<double>();
  };
  const Shape own = form.sizes_in(form.base);
  std::vector<KernelForm::Term> terms;
  for (const double elements : elements_at(own)) terms.push_back({elements});
  for (size_t i = 0; i < own.size(); ++i) {
    Shape sizes = own;
    sizes[i] = std::max<int64_t>(2 * own[i], 2);
    const std::vector<double> doubled = elements_at(sizes);
    // A reference that loops along the axis makes other tensors, which cannot be paired off.
    const size_t known = doubled.size() == terms.size()
                             ? terms.size()
                             : std::min(doubled.size(), form.base.inputs.size());
    for (size_t k = 0; k < terms.size(); ++k)
      terms[k].powers.push_back(k < known ? std::round(std::log2(doubled[k] / terms[k].elements))
                                          : 1);
  }
  std::ranges::sort(terms, std::greater(), [](const KernelForm::Term& each) {
    return std::tie(each.powers, each.elements);
  });
  const auto repeats = std::ranges::unique(terms, {}, &KernelForm::Term::powers);
  terms.erase(repeats.begin(), repeats.end());
  return terms;
}

}  // namespace

void tie(KernelForm& form, const std::function<bool(const Dimension&)>& is_one) {
  const auto first = std::ranges::find_if(form.dimensions, is_one);
  if (first == form.dimensions.end()) return;
  for (auto other = first + 1; other != form.dimensions.end();) {
    if (!is_one(*other) ||
        length_of(form.base, other->leader()) != length_of(form.base, first->leader())) {
      ++other;
      continue;
    }
    first->members.insert(first->members.end(), other->members.begin(), other->members.end());
    other = form.dimensions.erase(other);
  }
}

KernelForm learn_dimensions(Learner& learner, const Case& base) {
  KernelSpace& space = learner.space;
  space.counts = counts_in(base);
  KernelForm form{base, dimensions_of(learner, base)};
  // Where no size could change with it, the integer was equal by chance.
  const auto is_stuck = [&](const KernelSpace::Count& count) {
    return count.axis && std::ranges::none_of(form.dimensions, [&](const Dimension& each) {
             return each.has({count.input, *count.axis});
           });
  };
  if (std::erase_if(space.counts, is_stuck) > 0) form.dimensions = dimensions_of(learner, base);
  for (const KernelSpace::Count& count : space.counts) {
    // It may count any axis of that length.
    const auto length = count.axis ? length_of(base, {count.input, *count.axis}) : std::nullopt;
    tie(form, [&](const Dimension& each) { return length_of(base, each.leader()) == length; });
  }
  for (const Assumption& assumed : space.assumptions) {
    if (assumed.test != Assumption::Test::same_size) continue;
    tie(form,
        [&](const Dimension& each) { return each.has(assumed.of) || each.has(assumed.other); });
  }
  return rebased(learner, form, form.sizes_in(base));
}

KernelForm rebased(const Learner& learner, KernelForm form, const Shape& sizes) {
  form.base = learner.space.resized(form, form.base, sizes);
  form.terms = terms_in(learner, form);
  return form;
}

Shape sizes_within(const KernelSpace& space, const KernelForm& form, double elements) {
  Shape sizes = form.sizes_in(form.base);
  std::vector<bool> stuck(sizes.size());
  while (form.elements_at(sizes) > elements) {
    std::optional<size_t> longest;
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (!stuck[i] && (!longest || sizes[i] > sizes[*longest])) longest = i;
    }
    if (!longest) break;
    const auto half = nearest_admitted(space, form.dimensions[*longest], (sizes[*longest] + 1) / 2);
    stuck[*longest] = !half || *half >= sizes[*longest] || *half < 2;
    if (!stuck[*longest]) sizes[*longest] = *half;
  }
  return sizes;
}

}  // namespace opcliff
