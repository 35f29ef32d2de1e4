// Adding and removing an axis, with the arguments that name axes kept in step.

#include <algorithm>

#include "graph/calls.h"
#include "ops/operator.h"
#include "ops/refit.h"
#include "reduce/sizing.h"
#include "tensor/strides.h"

namespace opcliff {
namespace {

/// One axis more or fewer, at `axis` of a tensor that has `rank` axes before the change.
struct AxisChange {
  int64_t rank, axis;
  bool adds;
  /// When removing: whether its elements go to the next axis, rather than being cut.
  bool joins = false;
  /// Whether inputs of a lower rank change too, lined up from the end as in broadcasting.
  bool broadcasts = false;

  int64_t moved(int64_t index) const {
    if (index >= 0) return adds ? index + (index >= axis ? 1 : 0) : index - (index > axis ? 1 : 0);
    return index + rank < axis + (adds ? 0 : 1) && (adds || index < -1) ? index + (adds ? -1 : 1)
                                                                        : index;
  }
  bool removes(int64_t index) const { return !adds && (index < 0 ? index + rank : index) == axis; }
};

/// A fault that needs a layout would seem to need a rank too, if another rank lost the layout.
std::optional<Strides> strides_after(const TensorSpec& spec, int64_t axis, bool adds) {
  if (!strides_of(spec)) return std::nullopt;
  Strides strides = spec.strides;
  if (adds) {
    strides.steps.insert(strides.steps.begin() + axis, extent_of(strides) - strides.offset);
    strides.shape.insert(strides.shape.begin() + axis, 1);
  } else {
    strides.steps.erase(strides.steps.begin() + axis);
    strides.shape.erase(strides.shape.begin() + axis);
  }
  return strides;
}

void change_input(Input& input, const AxisChange& change) {
  Shape shape = input.spec.type.shape;
  const int64_t missing = change.rank - std::ssize(shape);
  if (input.number || missing < 0 || missing > (change.broadcasts ? change.axis : 0)) return;
  const auto place = shape.begin() + (change.axis - missing);
  const std::optional<Strides> strides =
      strides_after(input.spec, change.axis - missing, change.adds);
  if (change.adds) {
    shape.insert(place, 1);
  } else {
    if (change.joins) {
      place[1] *= *place;
    } else if (*place > 1) {
      *place = 1;
      set_shape(input, shape);
    }
    shape.erase(place);
  }
  set_shape(input, shape);
  if (!strides) return;
  input.spec.layout = Layout::strided;
  input.spec.strides = *strides;
}

void change_axis_argument(Arg& arg, const AxisChange& change, bool is_order) {
  if (auto* index = arg.get<int64_t>()) {
    *index = change.moved(*index);
  } else if (items_of(arg) != nullptr) {
    Args indices;
    if (change.adds && is_order) indices.emplace_back(change.axis);
    for (const Arg& item : *items_of(arg)) {
      const auto* each = item.get<int64_t>();
      if (each == nullptr) return;
      const bool only = items_of(arg)->size() == 1;
      if (!change.removes(*each) || only) indices.emplace_back(change.moved(*each));
    }
    arg = indices;
  }
}

void change_arguments(Step& step, const StepTrace& trace, const AxisChange& change) {
  static const std::set<std::string> kAxisNames = {"dim",       "dims",    "dim0", "dim1",  "dim2",
                                                   "start_dim", "end_dim", "axis", "source"};
  for (size_t i = 0; i < trace.parameters.size(); ++i) {
    const std::string& name = trace.parameters[i].name;
    auto* arg = const_cast<Arg*>(find_arg(step, i, name));
    if (arg == nullptr || !kAxisNames.contains(name)) continue;
    change_axis_argument(*arg, change, ops::row_of(step.op).has(ops::kPermutes));
  }
  Args* sizes = own_sizes(step);
  if (sizes == nullptr || std::ssize(*sizes) != change.rank) return;
  if (change.adds) {
    sizes->insert(sizes->begin() + change.axis, int64_t{1});
  } else {
    sizes->erase(sizes->begin() + change.axis);
  }
}

std::optional<Case> with_change(Prober& prober, const Case& c, const AxisChange& change) {
  const Evaluation* shapes = prober.shapes(c);
  if (shapes == nullptr) return std::nullopt;
  Case changed = c;
  for (const Input& first : c.inputs)
    for_each_call(changed, first.name, [&](Input& input) { change_input(input, change); });
  for (Step& step : changed.steps) change_arguments(step, shapes->steps.at(step.name), change);
  return refitted(prober, c, std::move(changed));
}

/// Channels-last is a matter of rank, and so does not count.
bool has_layouts_of(const Case& c, const Case& other) {
  return std::ranges::equal(c.inputs, other.inputs, [](const Input& a, const Input& b) {
    return a.spec.layout != Layout::strided || layout_name(a.spec) == layout_name(b.spec);
  });
}

}  // namespace

std::vector<Case> with_lower_rank(Prober& prober, const Case& c, bool may_cut) {
  const int64_t rank = rank_of(c);
  std::vector<Case> cases;
  for (const bool joins : {true, false}) {
    // Leaving out the one axis of a vector keeps every element, if it has only one.
    for (int64_t axis = 0; axis < rank - (joins ? 1 : 0) && (joins || may_cut || rank == 1);
         ++axis) {
      auto lower = with_change(prober, c, {rank, axis, false, joins, true});
      if (!lower) lower = with_change(prober, c, {rank, axis, false, joins, false});
      if (lower &&
          (may_cut || (input_bytes(*lower) == input_bytes(c) && has_layouts_of(c, *lower))))
        cases.push_back(std::move(*lower));
    }
  }
  return cases;
}

std::optional<Case> with_higher_rank(Prober& prober, const Case& c) {
  const int64_t rank = rank_of(c);
  for (int64_t axis = 0; axis <= rank && !c.inputs.empty(); ++axis) {
    auto higher = with_change(prober, c, {rank, axis, true});
    if (higher && has_layouts_of(c, *higher)) return higher;
  }
  return std::nullopt;
}

}  // namespace opcliff
