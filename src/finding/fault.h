#pragma once

#include <memory>

#include "finding/pattern.h"
#include "result/result.h"

namespace opcliff {

/// How far a finding has been taken: to a small case; to its conditions; to its cause and
/// workarounds.
enum class Depth : uint8_t { reduced, bounded, complete };

/// As much of a finding as it takes to know its fault again: the smallest case that shows it, what
/// it needs, and how it fails.
struct Fault : Pattern {
  Result result;
  Depth depth = Depth::reduced;
  /// See Failure. Only a hunt fills it in, and it is not saved.
  std::string narrowing;

  /// Whether its conditions have been looked for.
  bool is_bounded() const { return depth != Depth::reduced; }
  /// False if it was read from finding.json alone. `reduced` is then only a step for each operator.
  bool has_case() const { return !reduced.outputs.empty(); }
};

/// A case that has failed, and that no fault accounts for yet.
struct Failure {
  std::shared_ptr<const Case> c;
  Result result;
  /// The operator, layer or chain that it was generated for, and the family of that.
  std::string subject, family;
  /// The case as operators, and its trace.
  Case graph;
  Evaluation shapes;
  /// How the backend holds a dtype, if that accounts for the failure. See hunt/narrowing.h.
  std::string narrowing;
  /// The id of the fault that opcliff ships and that this is, if any. See hunt/shipped_faults.h.
  std::string shipped;
  /// How many cases it stands for.
  int64_t cases = 1;
  /// It is made of cases that each pass alone.
  bool needs_pack = false;
  /// By a bucket's number: whether that fault's steps still fail when they are cut out of this
  /// case.
  std::map<size_t, bool> fails_in_part;

  /// It is a shipped fault, in one call of an operator.
  bool needs_no_reduction() const {
    return !shipped.empty() && c->steps.size() == 1 && !c->steps[0].module && samples_of(*c) == 1;
  }
};

/// An `error` that left no model to run, and so harms nobody unawares.
bool fails_to_convert(const Result& result);

inline constexpr int kLeastUrgent = 4;

/// From 0, for a crash, to kLeastUrgent: wrong results on ordinary values; hangs; errors, NaN,
/// empty tensors and dtypes; and last, infinite, huge and denormal values, and errors in
/// converting.
int urgency(const Result& result, const Case& c);

}  // namespace opcliff
