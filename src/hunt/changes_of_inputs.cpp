// Changes to the shapes, dtypes and values of a case's inputs.
#include <algorithm>
#include <cmath>

#include "graph/values.h"
#include "hunt/changes.h"
#include "support/text.h"

namespace opcliff::changes {
namespace {

/// What a kernel makes of an infinity that meets a weight of 0 is up to the kernel.
bool weighs_neighbours(const Step& step) {
  return std::ranges::any_of(std::array{"conv", "upsample", "attention", "fft"},
                             [&](const char* word) { return contains(step.op, word); });
}

/// The lengths of the inputs' axes; none if any input holds only for its own shape.
std::set<int64_t> free_sizes(const Traced& t) {
  if (t.plain_inputs().size() < t.c.inputs.size()) return {};
  std::set<int64_t> sizes;
  for (const Input& input : t.c.inputs)
    sizes.insert(input.spec.type.shape.begin(), input.spec.type.shape.end());
  return sizes;
}

/// The last axes of each result that the input has a part in, from all of them down to one.
std::set<Shape> ends_of_results(const Traced& t, const std::string& input) {
  std::set<Shape> ends;
  for (const Step& step : t.c.steps) {
    const std::vector<Ref> operands = refs_of(step);
    const TensorType* result = t.type({step.name});
    if (result == nullptr || operands.size() < 2 || std::ranges::count(operands, Ref{input}) == 0)
      continue;
    for (auto first = result->shape.begin(); first != result->shape.end(); ++first)
      ends.emplace(first, result->shape.end());
  }
  return ends;
}

Change resizing(int64_t from, int64_t to) {
  return [from, to](Case& c, Random&) {
    for (Input& input : c.inputs) std::ranges::replace(input.spec.type.shape, from, to);
  };
}

}  // namespace

Changes constant_operand(const Traced& t) {
  Changes changes;
  for (size_t i = 0; i < t.c.inputs.size() && t.c.inputs.size() > 1; ++i) {
    changes.emplace_back(
        [i](Case& c, Random&) { c.inputs[i].spec.constant = !c.inputs[i].spec.constant; });
  }
  // Folding needs every other operand to be known.
  if (t.c.inputs.size() > 2) {
    changes.insert(changes.end(), 2, [](Case& c, Random&) {
      for (Input& input : std::span(c.inputs).subspan(1)) input.spec.constant = true;
    });
  }
  return changes;
}

/// An input loses axes to broadcasting, or gains some that the others are broadcast along, or
/// lies along another axis.
Changes broadcast_operand(const Traced& t) {
  Shape largest;
  for (const Ref& value : t.tensors_before(t.c.steps.size())) {
    const Shape& shape = t.type(value)->shape;
    if (std::pair(shape.size(), numel(shape)) > std::pair(largest.size(), numel(largest)))
      largest = shape;
  }
  Changes changes;
  for (const size_t input : t.plain_inputs()) {
    const Shape& shape = t.c.inputs[input].spec.type.shape;
    std::set<Shape> others = ends_of_results(t, t.c.inputs[input].name);
    others.insert({Shape(), largest});
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Shape narrower = shape;
      narrower[axis] = 1;
      others.insert(narrower);
      others.emplace(shape.begin() + static_cast<ptrdiff_t>(axis), shape.end());
    }
    for (size_t axis = 0; axis < largest.size() && shape != largest; ++axis) {
      Shape along(largest.size() - axis, 1);
      along[0] = largest[axis];
      others.insert(along);
    }
    Shape wider = shape;
    wider.insert(wider.begin(), largest.size() + 1 - shape.size(), 1);
    others.insert(wider);
    wider[0] = 2;
    others.insert(wider);
    others.erase(shape);
    for (const Shape& to : others)
      changes.emplace_back([input, to](Case& c, Random&) { c.inputs[input].spec.type.shape = to; });
  }
  return changes;
}

/// Two sizes become one, so that mistaking an axis for another raises no error.
Changes equal_axes(const Traced& t) {
  const std::set<int64_t> sizes = free_sizes(t);
  Changes changes;
  for (const int64_t from : sizes) {
    for (const int64_t to : sizes) {
      if (to >= from || to < 2) continue;
      changes.push_back(resizing(from, to));
    }
  }
  return changes;
}

void equalise(Case& c, int64_t length) {
  for (Input& input : c.inputs) {
    if (input.spec.layout != Layout::contiguous || std::holds_alternative<Given>(input.spec.fill))
      continue;
    for (int64_t& size : input.spec.type.shape) size = size > 1 ? length : size;
  }
}

/// Wherever a size stands, it becomes 1 or one more; or, less often, 0.
Changes another_size(const Traced& t) {
  const std::set<int64_t> sizes = free_sizes(t);
  Changes changes;
  for (const int64_t from : sizes) {
    for (const int64_t to : Shape{1, 1, from + 1, from + 1, 0}) {
      changes.push_back(resizing(from, to));
    }
  }
  return changes;
}

/// The inputs of the first one's rank lose their first axis, or gain another. That is as long as
/// one that they have, so that mistaking the two raises no error.
Changes another_rank(const Traced& t) {
  if (t.c.inputs.empty() || t.plain_inputs().size() < t.c.inputs.size()) return {};
  const Shape& own = t.c.inputs[0].spec.type.shape;
  Changes changes;
  std::set<int64_t> sizes(own.begin(), own.end());
  for (const int64_t size : sizes) {
    changes.emplace_back([size, rank = own.size()](Case& c, Random& random) {
      const bool gains = random.chance(0.7);
      for (Input& input : c.inputs) {
        Shape& shape = input.spec.type.shape;
        if (shape.size() != rank || input.spec.constant) continue;
        gains ? shape.insert(shape.begin(), size) : shape.erase(shape.begin());
      }
    });
  }
  return changes;
}

Changes permuted_input(const Traced& t) {
  Changes changes;
  for (const size_t input : t.plain_inputs()) {
    const Shape& shape = t.c.inputs[input].spec.type.shape;
    for (size_t axis = 1; axis < shape.size(); ++axis) {
      Shape stored = shape;
      std::swap(stored[axis - 1], stored[axis]);
      changes.emplace_back([input, stored, axis = static_cast<int64_t>(axis)](Case& c, Random&) {
        c.inputs[input].spec.type.shape = stored;
        put_after(c, {c.inputs[input].name}, "aten::transpose.int", {axis - 1, axis});
      });
    }
  }
  return changes;
}

/// Of all the inputs that have the first one's dtype, or of one of them.
Changes another_dtype(const Traced& t) {
  if (t.c.inputs.empty()) return {};
  const Dtype own = t.c.inputs[0].spec.type.dtype;
  Changes changes;
  for (const Dtype to : {Dtype::int64, Dtype::int32, Dtype::uint8, Dtype::boolean, Dtype::float16,
                         Dtype::float32, Dtype::float64}) {
    if (to == own) continue;
    changes.emplace_back([own, to](Case& c, Random& random) {
      const std::string only = random.chance(0.3) ? random.pick(c.inputs).name : "";
      for (Input& input : c.inputs) {
        if (input.spec.type.dtype != own || (!only.empty() && input.name != only)) continue;
        const bool is_signed = std::holds_alternative<Normal>(input.spec.fill);
        input = retyped(input, to).value_or(input);
        if (is_signed && is_integer(input.spec.type.dtype) && lowest_integer(to) < 0)
          input.spec.fill = RandInt{-9, 10};
      }
    });
  }
  return changes;
}

/// A rewrite may hold for one sign, for finite values, or for those that a narrower dtype holds; or
/// it may look at one element of a weight.
Changes other_values(const Traced& t) {
  Changes changes;
  for (const size_t input : t.plain_inputs()) {
    const TensorSpec& own = t.c.inputs[input].spec;
    const auto add = [&](const Fill& fill, const std::vector<Scalar>& sprinkle = {}) {
      changes.emplace_back([=](Case& c, Random&) {
        c.inputs[input].spec.fill = fill;
        c.inputs[input].spec.sprinkle = sprinkle;
      });
    };
    // An input of one sign may be an index or a count. The square of each of these fits its dtype.
    const auto* whole = std::get_if<RandInt>(&own.fill);
    if (is_integer(own.type.dtype) && item_size(own.type.dtype) >= 4 && whole != nullptr &&
        whole->low < 0) {
      add(RandInt{-40'000, 40'000});
      if (own.type.dtype == Dtype::int64) add(RandInt{-3'000'000'000, 3'000'000'000});
    }
    if (!is_float(own.type.dtype)) continue;
    add(Normal{});
    add(Uniform{-4, -0.25});
    add(Uniform{0.001, 0.01});
    if (own.constant) {
      for (const double value : {0.0, 1.0}) {
        add(Full{value});
        add(Full{value}, {2.0});
      }
      continue;
    }
    add(Uniform{-30, 30});
    if (item_size(own.type.dtype) > 2) add(Uniform{-200'000, 200'000});
    add(RandInt{-2, 3}, {0.5, -0.5, 1.5, -0.0});
    add(own.fill, {std::nan("")});
    if (std::ranges::none_of(t.c.steps, weighs_neighbours)) add(own.fill, {HUGE_VAL, -HUGE_VAL});
  }
  return changes;
}

}  // namespace opcliff::changes
