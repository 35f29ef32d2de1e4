#include "space/kernel_space.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/calls.h"
#include "graph/values.h"
#include "space/value_kinds.h"
#include "support/random.h"

namespace opcliff {
namespace {

using IndexRole = KernelSpace::Index::Role;

/// Offsets and distinct indices are written out, which takes too long for more.
constexpr int64_t kMostListedIndices = 1 << 22;

void set_length(Case& c, const Axis& axis, int64_t length, bool from_end) {
  if (!length_of(c, axis)) return;
  Input& input = *find_input(c, axis.input);
  Shape shape = input.spec.type.shape;
  shape.end()[axis.place] = length;
  set_shape(input, shape, from_end);
}

bool has_ranks_of(const KernelForm& form, const Case& c) {
  return std::ranges::all_of(form.base.inputs, [&](const Input& own) {
    const Input* input = find_input(c, own.name);
    return input != nullptr && input->spec.type.shape.size() == own.spec.type.shape.size();
  });
}

bool fits_form(const KernelForm& form, const Case& c) {
  if (!has_ranks_of(form, c)) return false;
  std::map<std::string, Shape> shapes;
  for (const Input& input : form.base.inputs) shapes[input.name] = input.spec.type.shape;
  for (const Dimension& dimension : form.dimensions) {
    const int64_t size = *length_of(c, dimension.leader());
    for (const auto& [axis, times, plus] : dimension.members)
      shapes[axis.input].end()[axis.place] = times * size + plus;
  }
  return std::ranges::all_of(shapes, [&](const auto& each) {
    return find_input(c, each.first)->spec.type.shape == each.second;
  });
}

std::optional<int64_t> counted(const KernelSpace::Count& count, const Case& c) {
  if (count.axis) return length_of(c, {count.input, *count.axis});
  return numel(find_input(c, count.input)->spec.type.shape);
}

/// Whether the input's values suit an axis of this length.
bool suits_length(const KernelSpace::Index& index, const TensorSpec& spec, int64_t length) {
  const double high = range_of(spec).second;
  if (index.role == IndexRole::index) return high < static_cast<double>(length);
  if (index.role == IndexRole::length) return high <= static_cast<double>(length);
  const auto* given = std::get_if<Given>(&spec.fill);
  if (given == nullptr) return false;
  Shape values;
  for (int64_t i = 0; i < given->values.numel(); ++i)
    values.push_back(to_integer(given->values.at(i)));
  if (index.role == IndexRole::offsets) {
    return values.size() > 1 && values[0] == 0 && values.back() == length &&
           std::ranges::adjacent_find(
               values, [&](int64_t a, int64_t b) { return b - a < index.least; }) == values.end();
  }
  std::ranges::sort(values);
  return high < static_cast<double>(length) && std::ranges::adjacent_find(values) == values.end();
}

Fill listed_indices(const KernelSpace::Index& index, const TensorType& type, int64_t length) {
  const int64_t count = numel(type.shape);
  if (std::max(count, length) > kMostListedIndices) return Full{};
  Random random(static_cast<uint64_t>(length));
  Shape values(static_cast<size_t>(index.role == IndexRole::offsets ? count : length));
  if (index.role == IndexRole::distinct) {
    std::iota(values.begin(), values.end(), 0);
    random.shuffle(values);
  } else if (count > 1) {
    const int64_t spare = std::max<int64_t>(length - index.least * (count - 1), 0);
    for (int64_t& each : values) each = random.between(0, spare);
    std::ranges::sort(values);
    values.front() = 0;
    values.back() = spare;
    for (size_t i = 0; i < values.size(); ++i) values[i] += static_cast<int64_t>(i) * index.least;
  }
  const Tensor tensor(type.dtype, type.shape);
  for (int64_t i = 0; i < std::min<int64_t>(count, std::ssize(values)); ++i)
    tensor.set(i, values[static_cast<size_t>(i)]);
  return Given{tensor};
}

void refit_index(const KernelSpace::Index& index, TensorSpec& spec, int64_t length) {
  const bool listed = index.role == IndexRole::distinct || index.role == IndexRole::offsets;
  const int64_t end = length + (index.role == IndexRole::length ? 1 : 0);
  if (std::holds_alternative<Given>(spec.fill) && suits_length(index, spec, length)) return;
  if (listed) {
    spec.fill = listed_indices(index, spec.type, length);
  } else if (auto* full = std::get_if<Full>(&spec.fill)) {
    if (to_integer(full->value) != 0) full->value = std::max<int64_t>(end - 1, 1);
  } else {
    spec.fill = RandInt{index.least, std::max(end, index.least + 1)};
  }
}

bool has_one_call(const KernelSpace& space, Case c) {
  const auto is_counted = [&, integers = integers_in(c)](const KernelSpace::Count& count) {
    return count.place < integers.size() && counted(count, c) == *integers[count.place];
  };
  const auto is_in_range = [&](const KernelSpace::Index& index) {
    const auto length = length_of(c, index.bound);
    return length && suits_length(index, find_input(c, index.input)->spec, *length);
  };
  const auto is_kept = [&](const std::string& name) {
    const auto* given = std::get_if<Given>(&find_input(c, name)->spec.fill);
    const Tensor& own = std::get<Given>(find_input(space.example, name)->spec.fill).values;
    return given != nullptr && given->values.bytes() == own.to(given->values.dtype()).bytes();
  };
  const auto is_offered = [&](const Facet& facet) {
    return facet.kind != Facet::Kind::dtype ||
           facet.find(option_in(c, facet)) < facet.options.size();
  };
  return space.form_of(c) != nullptr && std::ranges::all_of(space.counts, is_counted) &&
         std::ranges::all_of(space.indices, is_in_range) &&
         std::ranges::all_of(space.fixed, is_kept) &&
         std::ranges::all_of(space.facets, is_offered) &&
         std::ranges::all_of(space.assumptions,
                             [&](const Assumption& each) { return each.holds(c); });
}

}  // namespace

std::vector<int64_t*> integers_in(Case& c) {
  std::vector<int64_t*> integers;
  for (Arg& given : c.steps.at(0).args) {
    walk(given, [&](Arg& arg) {
      if (arg.is<int64_t>()) integers.push_back(arg.get<int64_t>());
    });
  }
  return integers;
}

bool Dimension::has(const Axis& axis) const {
  return std::ranges::count(members, axis, &Member::axis) > 0;
}

Shape KernelForm::sizes_in(const Case& c) const {
  Shape sizes;
  for (const Dimension& each : dimensions) sizes.push_back(length_of(c, each.leader()).value_or(1));
  return sizes;
}

double KernelForm::elements_at(const Term& term, const Shape& sizes) const {
  const Shape own = sizes_in(base);
  double elements = term.elements;
  for (size_t i = 0; i < own.size(); ++i) {
    elements *= std::pow(static_cast<double>(std::max<int64_t>(sizes[i], 1)) /
                             static_cast<double>(std::max<int64_t>(own[i], 1)),
                         term.powers[i]);
  }
  return elements;
}

double KernelForm::elements_at(const Shape& sizes) const {
  double most = 0;
  for (const Term& term : terms) most = std::max(most, elements_at(term, sizes));
  return most;
}

const KernelForm* KernelSpace::form_of(const Case& c) const {
  const auto form =
      std::ranges::find_if(forms, [&](const KernelForm& each) { return fits_form(each, c); });
  return form != forms.end() ? &*form : nullptr;
}

bool KernelSpace::has(const Case& c) const {
  if (c.steps.size() != 1 ||
      std::ranges::count(c.outputs, c.steps[0].name, &Ref::name) < std::ssize(c.outputs))
    return false;
  for (int call = 0; call < calls_of(c); ++call) {
    if (!has_one_call(*this, with_calls(c, {call}))) return false;
  }
  return true;
}

bool KernelSpace::admits(const Dimension& dimension, int64_t size) const {
  return std::ranges::all_of(assumptions, [&](const Assumption& each) {
    const auto member = std::ranges::find(dimension.members, each.of, &Dimension::Member::axis);
    return each.subject != Assumption::Subject::size || member == dimension.members.end() ||
           each.admits(static_cast<double>(member->times * size + member->plus));
  });
}

Case KernelSpace::resized(const KernelForm& form, Case c, const Shape& sizes) const {
  for (size_t i = 0; i < sizes.size(); ++i)
    set_length(c, form.dimensions[i].leader(), sizes[i], false);
  return refitted(form, std::move(c));
}

Case KernelSpace::refitted(const KernelForm& form, Case c, bool from_end) const {
  if (!has_ranks_of(form, c)) return c;
  for (size_t call = 0; call < c.later_calls.size(); ++call) {
    const Case alone = refitted(form, with_calls(c, {static_cast<int>(call) + 1}), from_end);
    for (Input& input : c.later_calls[call]) input.spec = find_input(alone, input.name)->spec;
  }
  for (const Dimension& dimension : form.dimensions) {
    const int64_t size = *length_of(c, dimension.leader());
    for (const auto& [axis, times, plus] : dimension.members)
      set_length(c, axis, times * size + plus, from_end);
  }
  const std::vector<int64_t*> integers = integers_in(c);
  for (const Count& count : counts) {
    if (count.place < integers.size()) *integers[count.place] = counted(count, c).value_or(0);
  }
  for (const Index& index : indices)
    refit_index(index, find_input(c, index.input)->spec, length_of(c, index.bound).value_or(0));
  return c;
}

std::optional<Case> KernelSpace::in_form(const KernelForm& form, Case c) const {
  if (!c.later_calls.empty() || has_ranks_of(form, c)) return std::nullopt;
  const Case before = c;
  for (const Input& own : form.base.inputs) {
    Input& input = *find_input(c, own.name);
    Shape shape = input.spec.type.shape;
    while (shape.size() < own.spec.type.shape.size()) shape.insert(shape.begin(), 1);
    while (shape.size() > own.spec.type.shape.size()) {
      if (shape.size() > 1) shape[1] *= shape[0];
      shape.erase(shape.begin());
    }
    set_shape(input, shape);
  }
  c = refitted(form, std::move(c));
  for (const Facet& facet : facets) {
    const std::string option = option_in(before, facet);
    if (facet.kind != Facet::Kind::layout || option_in(c, facet) == option) continue;
    if (facet.find(option) < facet.options.size()) facet.options[facet.find(option)].apply(c);
    if (option_in(c, facet) != option) return std::nullopt;
  }
  return c;
}

Case KernelSpace::choosing(Case c, const Facet::Option& option) const {
  const KernelForm* form = form_of(c);
  option.apply(c);
  return form != nullptr ? refitted(*form, std::move(c)) : c;
}

double KernelSpace::seconds_for(const KernelForm& form, const Shape& sizes) const {
  const Shape own = form.sizes_in(form.base);
  double seconds = base_seconds;
  for (size_t i = 0; i < own.size(); ++i) {
    const double growth =
        static_cast<double>(sizes[i]) / static_cast<double>(std::max<int64_t>(own[i], 1));
    seconds *= 1 + form.dimensions[i].share_of_time * std::max(growth - 1, -0.75);
  }
  return seconds;
}

double KernelSpace::seconds_for(const Case& c) const {
  const KernelForm* form = form_of(c);
  return form != nullptr ? calls_of(c) * seconds_for(*form, form->sizes_in(c)) : 0;
}

}  // namespace opcliff
