// Adds to a kernel's first form: other ranks, sizes that the kernel takes to be equal, and its
// pace.

#include <fmt/format.h>

#include <algorithm>

#include "kernel/learner.h"
#include "space/edge_sizes.h"
#include "support/clock.h"

namespace opcliff {
namespace {

/// The ladder of sizes that is timed stops at these.
constexpr double kMostTimedElements = 1 << 18;
constexpr double kMostTimedSeconds = 0.15;
/// The reference's runs for one case, beside which a device's own time is nothing.
constexpr double kRunsOfTheReference = 4;
constexpr int kMostAddedAxes = 2;

Case doubling(const KernelSpace& space, const KernelForm& form,
              const std::set<size_t>& dimensions) {
  Shape sizes = form.sizes_in(form.base);
  for (const size_t i : dimensions) sizes[i] *= 2;
  return space.resized(form, form.base, sizes);
}

/// The first dimension that is the first axis of every input that has it.
std::optional<size_t> batch_of(const KernelForm& form) {
  for (size_t i = 0; i < form.dimensions.size(); ++i) {
    const auto is_first = [&](const Dimension::Member& each) {
      return each.times == 1 && each.plus == 0 &&
             !length_of(form.base, {each.axis.input, each.axis.place - 1});
    };
    if (std::ranges::all_of(form.dimensions[i].members, is_first)) return i;
  }
  return std::nullopt;
}

/// With one more axis before the batch, or without the batch. Nothing if that is not valid.
std::optional<KernelForm> with_other_rank(const Learner& learner, KernelForm form, bool higher) {
  const auto batch = batch_of(form);
  if (!batch) return std::nullopt;
  const auto place = form.dimensions.begin() + static_cast<ptrdiff_t>(*batch);
  Dimension outer = *place;
  // Whether such an integer counts the rows of all leading axes, only the kernel's author knows.
  const auto counts_it = [&](const KernelSpace::Count& count) {
    return count.axis && outer.has(Axis{count.input, *count.axis});
  };
  if (std::ranges::any_of(learner.space.counts, counts_it)) return std::nullopt;
  for (Dimension::Member& member : outer.members) {
    TensorSpec& spec = find_input(form.base, member.axis.input)->spec;
    Shape& shape = spec.type.shape;
    if (higher) shape.insert(shape.begin(), 2);
    if (!higher) shape.erase(shape.begin());
    spec.layout = Layout::contiguous;
    if (std::holds_alternative<Given>(spec.fill)) spec.fill = Full{};
    --member.axis.place;
  }
  const Input& first = *find_input(form.base, outer.leader().input);
  form.base.id = fmt::format("{}.ndim={}", first.name, first.spec.type.shape.size());
  if (higher) form.dimensions.insert(place, std::move(outer));
  if (!higher) form.dimensions.erase(place);
  form.base = learner.space.refitted(form, form.base);
  if (!learner.trace(form.base)) return std::nullopt;
  // Axes that are equal by chance could make it valid at just these sizes.
  if (higher && !learner.trace(doubling(learner.space, form, {*batch + 1}))) return std::nullopt;
  return rebased(learner, form, form.sizes_in(form.base));
}

/// The smallest set of `alike` with dimension i in it that the kernel gets right when they grow
/// together, or at least takes if it has rejected them apart. Empty if there is none.
std::set<size_t> partners_of(const Learner& learner, size_t i, const std::set<size_t>& alike,
                             Verdict apart) {
  std::vector<std::set<size_t>> sets;
  for (const size_t j : alike) {
    if (j != i) sets.push_back({i, j});
  }
  if (alike.size() > 2) sets.push_back(alike);
  std::vector<Case> cases;
  for (const auto& each : sets)
    cases.push_back(doubling(learner.space, learner.space.forms[0], each));
  const std::vector<Result> results = learner.run(cases);
  const auto right = std::ranges::find_if(results, [&](const Result& each) {
    return gives_right_values(each) || (apart == Verdict::unsupported && is_fault(each.verdict));
  });
  return right != results.end() ? sets[static_cast<size_t>(right - results.begin())]
                                : std::set<size_t>();
}

double seconds_of_case(const Learner& learner, const Case& c) {
  const auto began = Clock::now();
  // On a device, most new sizes would be compiled first.
  if (learner.backend.accelerator) {
    learner.values(c);
    return kRunsOfTheReference * seconds_since(began);
  }
  learner.run({c});
  return seconds_since(began);
}

/// From ever larger sizes of one dimension, until a case is slow or large.
double share_of_time(const Learner& learner, const KernelForm& form, size_t i) {
  constexpr int64_t kRung = 8;
  const KernelSpace& space = learner.space;
  Shape sizes = form.sizes_in(form.base);
  const auto own = static_cast<double>(std::max<int64_t>(sizes[i], 1));
  double share = 1;
  for (double seconds = 0; seconds < kMostTimedSeconds && sizes[i] < 1 << 20;) {
    const int64_t growth = space.base_seconds > kMostTimedSeconds ? 2 : kRung;
    const auto next =
        nearest_admitted(space, form.dimensions[i], growth * std::max<int64_t>(sizes[i], 1));
    if (!next || *next <= sizes[i]) break;
    sizes[i] = *next;
    if (seconds > 0 && form.elements_at(sizes) > kMostTimedElements) break;
    seconds = seconds_of_case(learner, space.resized(form, form.base, sizes));
    share = (seconds / space.base_seconds - 1) / (static_cast<double>(*next) / own - 1);
  }
  return std::clamp(share, 0.0, 1.0);
}

}  // namespace

void learn_equal_sizes(Learner& learner) {
  KernelSpace& space = learner.space;
  const KernelForm loose = space.forms[0];
  const Shape usual = loose.sizes_in(space.example);
  const Shape own = loose.sizes_in(loose.base);
  KernelForm tied = loose;
  std::optional<Case> witness;
  for (size_t i = 0; i < usual.size(); ++i) {
    std::set<size_t> alike;
    for (size_t j = 0; j < usual.size(); ++j) {
      if (usual[j] == usual[i] && own[j] == own[i]) alike.insert(j);
    }
    if (alike.size() < 2) continue;
    const Case apart = doubling(space, loose, {i});
    const Result result = learner.run({apart})[0];
    if (gives_right_values(result) || result.verdict == Verdict::invalid) continue;
    const std::set<size_t> partners = partners_of(learner, i, alike, result.verdict);
    if (partners.empty()) continue;
    tie(tied, [&](const Dimension& each) {
      return std::ranges::any_of(partners,
                                 [&](size_t j) { return each.has(loose.dimensions[j].leader()); });
    });
    if (!witness || is_fault(result.verdict)) witness = apart;
  }
  if (!witness) return;
  space.forms = {rebased(learner, tied, tied.sizes_in(tied.base)),
                 rebased(learner, loose, loose.sizes_in(*witness))};
  space.forms[1].base.id = "unequal sizes";
}

void learn_pace(Learner& learner) {
  KernelSpace& space = learner.space;
  KernelForm& form = space.forms[0];
  // Either run may have been the first in its worker.
  space.base_seconds = seconds_of_case(learner, form.base);
  if (space.base_seconds < space.most_seconds)
    space.base_seconds = std::min(space.base_seconds, seconds_of_case(learner, form.base));
  for (size_t i = 0; i < form.dimensions.size(); ++i)
    form.dimensions[i].share_of_time = share_of_time(learner, form, i);
  for (KernelForm& other : std::span(space.forms).subspan(1)) {
    for (Dimension& each : other.dimensions) {
      const auto holder = std::ranges::find_if(
          form.dimensions, [&](const Dimension& tied) { return tied.has(each.leader()); });
      each.share_of_time = holder->share_of_time;
    }
  }
}

void learn_ranks(Learner& learner) {
  KernelSpace& space = learner.space;
  for (const bool higher : {true, false}) {
    std::optional<KernelForm> form = space.forms[0];
    for (int added = 0; added < kMostAddedAxes || !higher; ++added) {
      form = with_other_rank(learner, std::move(*form), higher);
      if (!form) break;
      space.forms.push_back(*form);
      if (!space.has(form->base)) space.forms.pop_back();
    }
  }
}

}  // namespace opcliff
