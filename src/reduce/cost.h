#pragma once

#include <compare>

#include "oracle/evaluation.h"

namespace opcliff {

/// How complex a case is. Costs are compared field by field, and the first that differs decides,
/// so a pass that lowers one field may raise any later one: exporting a module adds steps, and
/// recording a step's result adds an input with given values.
struct Cost {
  /// The sets of sizes that a symbolic case is run at; else 1.
  int64_t samples = 0;
  int64_t calls = 0, backward_passes = 0;
  /// Steps that call Python, not one operator.
  int64_t modules = 0;
  int64_t regions = 0;
  /// Those in regions too.
  int64_t steps = 0;
  /// Outputs that stand for all the results of a step that has several.
  int64_t unsplit_outputs = 0;
  int64_t outputs = 0;
  int64_t inputs = 0;
  /// Inputs that are differentiated; and the layouts of upstream gradients that are not contiguous.
  int64_t gradients = 0, upstream_layouts = 0;
  /// Autocast around the calls, and a comparison of strides.
  int64_t modes = 0;
  /// Arguments that a later call changes, and arguments that share a storage, in all the calls.
  int64_t changed_arguments = 0, shared_inputs = 0;
  /// Inputs that list their values, and have no recipe that works at any size.
  int64_t given_inputs = 0;
  /// Values that are sprinkled over the inputs, such as NaN.
  int64_t special_values = 0;
  int64_t strided_inputs = 0;
  int64_t weights = 0;
  /// Float inputs that are not float32.
  int64_t other_floats = 0;
  /// Those of the inputs, and those that steps such as `expand` and `zeros` list.
  int64_t axes = 0;
  /// Their lengths, shortest first. So [1, 65] is less than [8, 8], though it has more elements.
  Shape lengths;
  /// Arguments that are not at their defaults. They come after the axes, since removing an axis can
  /// move a `dim` argument off its default.
  int64_t arguments = 0;
  /// Of the largest input or result.
  int64_t elements = 0;

  auto operator<=>(const Cost&) const = default;
};

Cost cost_of(const Case& c, const Evaluation& shapes);

/// The counts that differ: "12 to 3 steps, 4,096 to 64 elements". Empty if none does.
std::string cost_change_text(const Cost& before, const Cost& after);

}  // namespace opcliff
