#pragma once

#include "ops/operator.h"
#include "oracle/nondeterminism.h"

namespace opcliff {

/// One step with a free choice, on the way to the disputed output.
struct Choice {
  const Dispute& dispute;
  const Step& step;
  const Call& call;
  /// Whether the output is this step's own result.
  bool direct;

  const ops::Operator& row() const { return ops::row_of(call.op); }
  /// The integer or bool argument at `position` or by `keyword`.
  int64_t integer(size_t position, std::string_view keyword, int64_t otherwise) const;

  /// The step's result with this index; its only one, if it has no others.
  Ref result(int index) const;
  /// Whether the output is that result.
  bool is_output(int index) const;
  /// Whether the output is that result, or may depend on it.
  bool uses(int index) const;

  /// What the backend gave for that result, if it is an output of the right shape.
  const Tensor* got_for(int index) const;
  /// Whether any later step of the case reads that result.
  bool is_read(int index) const;

  /// The steps before this one, and then `extra`, with `wanted` as the outputs.
  Case before(std::vector<Ref> wanted, std::vector<Step> extra = {}) const;
  /// Runs those in eager mode.
  std::optional<std::vector<Tensor>> ask(std::vector<Ref> wanted,
                                         std::vector<Step> extra = {}) const;
  /// An operand's values, broadcast to `shape`.
  std::optional<Tensor> broadcast(const Arg& operand, const Shape& shape) const;
  /// This step's results; with other values in place of these operands, if any are given.
  std::optional<std::vector<Tensor>> results(const std::map<Ref, Tensor>& operands = {}) const;

  /// The operator's name, and then `because`.
  std::string why(std::string_view because) const;
  /// Leaves every element of the output open.
  Nondeterminism all_open(std::string_view because) const;

  /// Runs the case with each of `others` in place of one of the step's results. The elements of
  /// the output that this changes are open. If `others` are right, so is what they lead to.
  Nondeterminism follow(int index, const std::vector<Tensor>& others, bool are_right,
                        std::string_view because) const;
  /// The same, for results that change together. Each is given by its index.
  Nondeterminism follow(const std::vector<std::map<int, Tensor>>& others, bool are_right,
                        std::string_view because) const;
  /// The same, where the elements `free` of that result, `value`, may hold anything.
  Nondeterminism follow_anything(int index, const Tensor& value, const std::vector<bool>& free,
                                 std::string_view because) const;
};

/// Whether two elements are equal or both NaN; or, for floats, within `rtol`.
bool is_same(const Scalar& a, const Scalar& b, double rtol = 0);
Tensor copy_of(const Tensor& tensor);

/// Of operators that may write to a place twice, in order: those that one run shows not to. A model
/// with a cache has hundreds, and a run for each would take many minutes.
std::set<const Step*> writes_without_rivals(const std::vector<Choice>& writes);

/// One function for each kind of Freedom that has a file of its own.
Nondeterminism allow_ties(const Choice& choice);
Nondeterminism allow_overwrites(const Choice& choice);
Nondeterminism allow_equality(const Choice& choice);
Nondeterminism allow_bases(const Choice& choice);
Nondeterminism allow_methods(const Choice& choice);

}  // namespace opcliff
