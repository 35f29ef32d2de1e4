#pragma once

#include "oracle/evaluation.h"
#include "support/random.h"

// The kinds of change that hunt/mutation.h draws from. Each function lists those that a case
// allows. Eager PyTorch may reject any of them.
namespace opcliff::changes {

/// It may draw, and may leave the case as it was.
using Change = std::function<void(Case&, Random&)>;
using Changes = std::vector<Change>;

/// A case with its trace, which must have the steps' parameters.
struct Traced {
  const Case& c;
  const Evaluation& shapes;
  /// Operators that the backend has looked for in it.
  std::span<const std::string> looked_for = {};
  /// Its sizes are a user's own.
  bool keeps_sizes = false;

  /// One that a step gives, or leaves at its default.
  struct Argument {
    size_t step, position;
    std::string name;
    Arg value;

    Change set_to(Arg other) const;
  };
  /// Of the steps that check what they are given.
  std::vector<Argument> arguments() const;

  /// Null for a step with several results, named whole.
  const TensorType* type(const Ref& ref) const;
  /// Of the first operand.
  const TensorType* operand(size_t step) const;
  /// The inputs, and the results of the steps before this one.
  std::vector<Ref> tensors_before(size_t step) const;
  /// Results that a later step takes, and that are no output.
  std::vector<Ref> intermediates() const;
  /// The inputs whose recipe holds for any shape.
  std::vector<size_t> plain_inputs() const;
};

/// Given values and strides hold for one shape only.
bool takes_any_shape(const TensorSpec& spec);

/// The place among the steps that comes straight after the value is made.
std::vector<Step>::iterator place_after(Case& c, const Ref& value);
/// Adds a step on `value`, whose result takes its place in every other.
Ref put_after(Case& c, const Ref& value, const std::string& op, Args args);
Ref add_weight(Case& c, TensorType type, Fill fill);
Ref add_argument(Case& c, const TensorType& type);

// changes_of_arguments.cpp
Changes another_axis(const Traced& t);
Changes from_the_other_end(const Traced& t);
Changes another_order(const Traced& t);
Changes another_list(const Traced& t);
Changes another_window(const Traced& t);
Changes another_number(const Traced& t);
Changes another_setting(const Traced& t);
Changes same_change_throughout(const Traced& t);
Changes number_or_tensor(const Traced& t);
Changes optional_operand(const Traced& t);
Changes swapped_operands(const Traced& t);
Changes rewired(const Traced& t);

// changes_of_inputs.cpp
Changes constant_operand(const Traced& t);
Changes broadcast_operand(const Traced& t);
Changes equal_axes(const Traced& t);
/// Every axis of the inputs that is longer than 1 gets this length.
void equalise(Case& c, int64_t length);
Changes another_size(const Traced& t);
Changes another_rank(const Traced& t);
Changes permuted_input(const Traced& t);
Changes another_dtype(const Traced& t);
Changes other_values(const Traced& t);

// changes_of_steps.cpp
Changes counterpart(const Traced& t);
Changes second_consumer(const Traced& t);
Changes result_used(const Traced& t);
Changes filled_operand(const Traced& t);
Changes cast_between(const Traced& t);
Changes step_between(const Traced& t);
Changes added_step(const Traced& t);
Changes wanted_step(const Traced& t);
Changes drawn_afresh(const Traced& t);
Changes doubled(const Traced& t);
Changes alike_weight(const Traced& t);
Changes dropped_step(const Traced& t);
Changes mirrored_step(const Traced& t);
Changes twin_step(const Traced& t);
Changes repeated_step(const Traced& t);
Changes unshared_step(const Traced& t);
Changes sibling_result(const Traced& t);

// changes_of_memory.cpp
Changes write_between(const Traced& t);
Changes step_in_place(const Traced& t);
Changes viewed_operand(const Traced& t);

// spellings.cpp
Changes respelled(const Traced& t);
Changes lowered(const Traced& t);

}  // namespace opcliff::changes
