#pragma once

#include "oracle/nondeterminism.h"
#include "oracle/other_values.h"

namespace opcliff {

/// What was found out about one output. It starts as knowing nothing.
struct Evidence {
  /// Every element was compared, or may hold anything.
  bool compared = false;
  /// A grossly wrong answer would have stood out.
  bool had_power = false;
  /// Set if it is further off than rounding explains.
  std::optional<Mismatch> mismatch;
  /// So far off that it is a fault.
  bool wrong = false;
  /// What is off, or why it was not compared, or why the check had no power.
  std::string message;
  double units = 0;
  std::vector<OtherValues> worth_trying;
  /// See `Likeness::varies`.
  bool varies = false;
};

Where where_of(const Evaluation& eager, size_t output);

/// Examines the outputs of one run, which share their runs of the reference.
class OutputExaminer {
 public:
  OutputExaminer(const Case& c, const Evaluation& eager, const std::vector<Tensor>& got,
                 const Rules& rules, Reference& reference)
      : case_(c),
        eager_(eager),
        got_(got),
        rules_(rules),
        reference_(reference),
        lineages_(c, eager, rules),
        meter_(c, eager, rules, reference) {}

  /// `expected` is eager PyTorch's output if `against_eager`, and else a baseline's.
  Evidence examine(size_t index, const Tensor& expected, bool against_eager);

 private:
  Evidence compare(size_t index, Tensor expected, bool against_eager);
  bool is_saved_statistic(size_t index) const;
  Evidence examine_shape(size_t index, const Lineage& lineage, const Tensor& got,
                         const Tensor& expected);
  bool is_other_empty_shape(size_t index, const Tensor& got);
  Evidence examine_random(const Dispute& dispute, Noise& noise) const;
  Evidence examine_steps(const Dispute& dispute, const Tensor& expected);
  Evidence examine_values(const Dispute& dispute, Noise& noise);

  const Case& case_;
  const Evaluation& eager_;
  const std::vector<Tensor>& got_;
  const Rules& rules_;
  Reference& reference_;
  LineageFinder lineages_;
  NoiseMeter meter_;
};

}  // namespace opcliff
