#pragma once

#include <optional>
#include <string>
#include <vector>

#include "oracle/evaluation.h"
#include "support/json.h"

namespace opcliff {

/// Something that a fault needs. Each is backed by a run that failed with it and one that passed
/// without it.
struct Condition {
  enum class Quantity : uint8_t {
    numel,
    dim,
    product,  ///< Of some of a tensor's dimensions, but not all.
    rank,
    remainder,  ///< Of a size, as in a vector loop's tail.
    dtype,
    data_dependent,
    attribute,
    value_class,
    layout,
    constant,
    option,        ///< Of the backend.
    symbolic,      ///< An axis that the model was converted without knowing.
    power_of_two,  ///< Of a size. Its one value is "true" if the powers fail, and else "false".
    unequal,       ///< An axis differs from another, whose input and axis are its two values.
    // Of the whole program. See `is_on_program`.
    calls,          ///< Its one value is the fewest that fail.
    gradient,       ///< The backward pass; `of` is the input whose gradient is wrong, if one is.
    shared_memory,  ///< Its values are the other inputs in the storage.
    changes,        ///< An argument differs between calls.
    autocast,       ///< Around the call.
    region,         ///< Its one value is the kind, such as "while_loop".
  };
  Quantity quantity = Quantity::numel;
  /// An input or a step.
  std::string of;
  /// Counted from the end: -1 is the last. Several for `product`. A `remainder` or `power_of_two`
  /// is about the product of its axes, or about the element count if it has none.
  std::vector<int> axes;
  /// The extreme values measured to fail, and the nearest beyond them, measured to pass.
  std::optional<int64_t> min, max;
  std::vector<int64_t> passes_at;
  int64_t modulus = 0;
  std::vector<int64_t> remainders;
  /// The attribute or option.
  std::string name;
  /// For the quantities that are not numbers: what fails, and what passes.
  std::vector<std::string> values, passes_with;
  /// Stretches of sizes that pass between sizes that fail: the first and last of each, in order.
  std::vector<std::pair<int64_t, int64_t>> gaps;
};

/// As an attribute's one value: the last axis of the first operand, however that is written.
inline constexpr const char* kLastAxis = "last";

/// As the `name` of a condition on a layout: that of the upstream gradients.
inline constexpr const char* kUpstream = "upstream";

/// Whether it is about how a program is called or put together, and not about one tensor's type.
inline bool is_on_program(const Condition& condition) {
  return condition.quantity >= Condition::Quantity::calls || condition.name == kUpstream;
}

std::string_view name(Condition::Quantity quantity);
Json to_json(const Condition& condition);
/// Throws Json::exception or Error on anything that `to_json` could not have written.
Condition condition_from_json(const Json& json);

/// One sentence, which names a power of two if the boundary is one.
std::string describe(const Condition& condition);
/// A few words for a title, such as "more than 65,536 elements".
std::string summarise(const Condition& condition);

/// The number that a numeric condition is about, for a tensor of this shape.
std::optional<int64_t> measure(const Condition& condition, const Shape& shape);
/// Whether the condition is about a length, a product of lengths or an element count.
bool is_on_size(const Condition& condition);
/// Whether a numeric condition holds where `measure` gives this.
bool allows(const Condition& condition, int64_t value);
/// Whether a tensor of this type meets a condition on sizes, rank or dtype. True for other kinds.
bool allows(const Condition& condition, const TensorType& type);

/// The type of an input, or of a step's result; null if it has none.
const TensorType* type_of(const Case& c, const Evaluation& shapes, const Ref& ref);

}  // namespace opcliff
