#include "reduce/sizing.h"

#include <algorithm>
#include <bit>

#include "finding/condition.h"
#include "graph/calls.h"
#include "graph/sweep.h"
#include "graph/values.h"
#include "ops/refit.h"
#include "oracle/traits.h"
#include "space/kernel_space.h"

namespace opcliff {
namespace {

constexpr size_t kMostSites = 48;
constexpr size_t kMostSubsets = 256;
constexpr int kFewSites = 3;
constexpr size_t kFewSubsets = 8;

}  // namespace

int64_t rank_of(const Case& c) {
  int64_t rank = 0;
  for (const Input& input : c.inputs)
    rank = std::max<int64_t>(rank, std::ssize(input.spec.type.shape));
  return rank;
}

int64_t largest_tensor(const Case& c, const Evaluation& shapes) {
  int64_t largest = 0;
  for (const Input& input : c.inputs) largest = std::max(largest, numel(input.spec.type.shape));
  for (const auto& [name, step] : shapes.steps) {
    for (const TensorType& type : step.results) largest = std::max(largest, numel(type.shape));
    for (const Call& call : step.calls) largest = std::max(largest, scores_of(call));
  }
  return largest;
}

std::optional<Case> refitted(Prober& prober, const Case& base, Case changed) {
  const KernelSpace* space = prober.backend().space.get();
  if (const KernelForm* form = space != nullptr ? space->form_of(base) : nullptr)
    changed = space->refitted(*form, std::move(changed));
  const Evaluation* before =
      std::ranges::any_of(changed.steps, follows_shapes) ? prober.shapes(base) : nullptr;
  for (size_t i = 0; i < changed.steps.size() && before != nullptr; ++i) {
    Step& step = changed.steps[i];
    const std::vector<Ref> operands = refs_of(step);
    if (!follows_shapes(step) || operands.empty()) continue;
    Case prefix = forward_only(changed);
    prefix.steps.resize(i);
    prefix.outputs = {operands[0]};
    const Evaluation none;
    const Evaluation* now =
        find_input(prefix, operands[0].name) != nullptr ? &none : prober.shapes(prefix);
    if (now == nullptr) return std::nullopt;
    const TensorType* was = type_of(base, *before, operands[0]);
    const TensorType* is = type_of(prefix, *now, operands[0]);
    if (was != nullptr && is != nullptr) refit(step, {*was}, {*is});
  }
  if (prober.shapes(changed) == nullptr) return std::nullopt;
  return changed;
}

Sizer::Sizer(Prober& prober, Case base) : prober_(prober), base_(std::move(base)) {
  const KernelSpace* space = prober.backend().space.get();
  if (const KernelForm* form = space != nullptr ? space->form_of(base_) : nullptr) {
    // The other axes of each dimension follow when the case is refitted.
    sizes_ = form->sizes_in(base_);
    for (const Dimension& each : form->dimensions) {
      const Shape& shape = find_input(base_, each.leader().input)->spec.type.shape;
      groups_.push_back(
          {{each.leader().input, static_cast<size_t>(std::ssize(shape) + each.leader().place)}});
    }
    return;
  }
  SizedSites open = all_sites();
  if (open.size() > kMostSites) open.resize(kMostSites);
  while (!open.empty()) take_group(open, kMostSubsets);
}

Sizer::Sizer(Prober& prober, Case base, Random& random) : prober_(prober), base_(std::move(base)) {
  SizedSites open = all_sites();
  const size_t wanted = random.chance(0.25) ? 2 : 1;
  for (int tried = 0; tried < kFewSites && !open.empty() && groups_.size() < wanted; ++tried) {
    std::swap(open.front(), open[random.bits() % open.size()]);
    take_group(open, kFewSubsets);
  }
}

Sizer::SizedSites Sizer::all_sites() {
  SizedSites open;
  for (const Input& input : base_.inputs) {
    const Shape& shape = input.spec.type.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      open.push_back({{input.name, axis}, shape[axis]});
  }
  for (Step& step : base_.steps) {
    const Args* sizes = own_sizes(step);
    for (size_t axis = 0; sizes != nullptr && axis < sizes->size(); ++axis) {
      const auto* size = (*sizes)[axis].get<int64_t>();
      if (size != nullptr && *size > 1) open.push_back({{step.name, axis}, *size});
    }
  }
  return open;
}

void Sizer::take_group(SizedSites& open, size_t most_subsets) {
  const auto [site, size] = open.front();
  open.erase(open.begin());
  Group equal;
  for (const auto& [other, its_size] : open) {
    if (its_size == size) equal.push_back(other);
  }
  const Group group = coupled_with(site, equal, size, most_subsets);
  for (const Site& member : group) {
    std::erase_if(open, [&](const auto& entry) {
      return entry.first.owner == member.owner && entry.first.axis == member.axis;
    });
  }
  if (group.empty()) return;
  groups_.push_back(group);
  sizes_.push_back(size);
}

/// The fewest of the `equal` sites that must change along with `site`; empty if it cannot change.
Sizer::Group Sizer::coupled_with(const Site& site, const Group& equal, int64_t size,
                                 size_t most_subsets) const {
  const auto accepts = [&](const Group& group, int64_t value) {
    std::vector<std::pair<Site, int64_t>> changes;
    for (const Site& member : group) changes.emplace_back(member, value);
    return with(changes, false).has_value();
  };
  const auto from_end = [&](const Site& each) -> int64_t {
    const Input* input = find_input(base_, each.owner);
    return input != nullptr ? std::ssize(input->spec.type.shape) - static_cast<int64_t>(each.axis)
                            : 0;
  };
  // Sites that broadcasting lines up are the usual answer. Size 1 could always change alone.
  Group aligned = {site};
  std::ranges::copy_if(equal, std::back_inserter(aligned),
                       [&](const Site& other) { return from_end(other) == from_end(site); });
  if (size == 1 && accepts(aligned, 2)) return aligned;

  std::vector<Group> candidates = {{site}, aligned};
  const size_t subsets = size_t{1} << std::min<size_t>(equal.size(), 12);
  for (int count = 1; count <= std::ssize(equal) && candidates.size() < most_subsets; ++count) {
    for (size_t mask = 1; mask < subsets && candidates.size() < most_subsets; ++mask) {
      if (std::popcount(mask) != count) continue;
      Group& group = candidates.emplace_back(Group{site});
      for (size_t i = 0; i < equal.size(); ++i) {
        if ((mask >> i & 1U) != 0) group.push_back(equal[i]);
      }
    }
  }
  // A model's width is in more places than there is time to try the subsets of.
  if (candidates.size() >= most_subsets) {
    candidates.push_back(equal);
    candidates.back().insert(candidates.back().begin(), site);
  }
  // One that can both grow and shrink; failing that, one that can do either.
  const int64_t larger = std::max<int64_t>(2 * size, 2);
  const int64_t smaller = size > 3 && size % 2 == 0 ? size / 2 : size - 1;
  Group partial;
  for (const Group& group : candidates) {
    const bool grows = accepts(group, larger);
    const bool shrinks = smaller > 1 && (grows || partial.empty()) && accepts(group, smaller);
    if (grows && (shrinks || smaller <= 1)) return group;
    if (partial.empty() && (grows || shrinks)) partial = group;
  }
  return partial;
}

std::optional<Case> Sizer::at(const Shape& sizes, bool from_end) const {
  std::vector<std::pair<Site, int64_t>> changes;
  for (size_t i = 0; i < groups_.size(); ++i) {
    if (sizes[i] == sizes_[i]) continue;
    for (const Site& site : groups_[i]) changes.emplace_back(site, sizes[i]);
  }
  auto changed = with(changes, from_end);
  if (changed && prober_.is_excluded(*changed)) return std::nullopt;
  return changed;
}

std::optional<Case> Sizer::with(const SizedSites& changes, bool from_end) const {
  Case changed = base_;
  int64_t shrunk_to = INT64_MAX;
  for (const Input& first : base_.inputs) {
    // A later call follows where it has the size that the first has.
    for_each_call(changed, first.name, [&](Input& input) {
      Shape shape = input.spec.type.shape;
      for (const auto& [site, size] : changes) {
        if (site.owner != input.name || site.axis >= shape.size() ||
            shape[site.axis] != first.spec.type.shape[site.axis]) {
          continue;
        }
        if (size < shape[site.axis]) shrunk_to = std::min(shrunk_to, size);
        shape[site.axis] = size;
      }
      set_shape(input, shape, from_end);
    });
  }
  for (Step& step : changed.steps) {
    for (const auto& [site, size] : changes) {
      if (site.owner == step.name) own_sizes(step)->at(site.axis) = size;
    }
  }
  // A giant case is traced without its values, so nothing would reject an index past the end.
  const auto reaches_past = [&](const Input& input) {
    const auto* range = std::get_if<RandInt>(&input.spec.fill);
    return input.spec.type.dtype == Dtype::int64 && range != nullptr && range->high > shrunk_to;
  };
  if (is_giant(base_) && std::ranges::any_of(changed.inputs, reaches_past))
    limit_indices(changed, shrunk_to);
  if (auto valid = refitted(prober_, base_, changed)) return valid;
  // Integer inputs may be indices into the axis that has shrunk.
  if (shrunk_to == INT64_MAX || !limit_indices(changed, shrunk_to)) return std::nullopt;
  return refitted(prober_, base_, changed);
}

}  // namespace opcliff
