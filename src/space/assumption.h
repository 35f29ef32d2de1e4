#pragma once

#include "graph/case.h"

namespace opcliff {

/// An axis of one of a kernel's inputs. It is counted from the end, and so is the same axis
/// when the input has more in front.
struct Axis {
  std::string input;
  int place = -1;

  auto operator<=>(const Axis&) const = default;
};

/// Nothing if the case has no such input or axis.
std::optional<int64_t> length_of(const Case& c, const Axis& axis);
/// "x.shape[-1]".
std::string axis_name(const Axis& axis);

/// One line of `--assume`, about one input or parameter.
struct Assumption {
  enum class Subject : uint8_t { value, size, rank, numel, dtype, layout, values };
  enum class Test : uint8_t { among, outside, less, at_most, at_least, more, multiple, same_size };

  /// As the user wrote it.
  std::string text;
  Subject subject = Subject::value;
  /// Its `place` counts only for a size.
  Axis of;
  Test test = Test::among;
  /// What it is tested against. A name, such as that of a dtype, is a string.
  Args operands;
  /// For `same_size`.
  Axis other;

  /// For the case's first call.
  bool holds(const Case& c) const;
  /// Whether a size, or any other number, passes the test.
  bool admits(double number) const;
};

/// One for each input that the line is about. Throws Error if it cannot be read, or if the example
/// does not meet it.
std::vector<Assumption> read_assumption(const std::string& line, const Case& example);

}  // namespace opcliff
