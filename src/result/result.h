#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "result/mark.h"
#include "result/mismatch.h"
#include "result/verdict.h"
#include "support/json.h"

namespace opcliff {

/// The version of a result's JSON form, in results files, stores and caches.
inline constexpr int kResultFormat = 1;

/// How a process's work on a case ended.
struct Outcome {
  Verdict verdict = Verdict::inconclusive;
  Stage stage = Stage::compare;
  std::string message;
  std::string signal;
  std::optional<int> exit_status;
  /// The end of what the process printed.
  std::string output;
  /// Innermost first.
  std::vector<std::string> backtrace, python_backtrace;
  /// One for each timed run.
  std::vector<double> milliseconds;
};

/// How often a failure showed, where it did not in every run.
struct Rate {
  int failures = 0;
  int runs = 0;
};

/// Plain error measures, pooled over all outputs. They inform; they never decide a verdict.
struct Difference {
  /// Empty; or why there are no figures, as one of opdiff's codes, such as "NAN_IN_OUTPUT".
  std::string obstacle;
  double mse = 0, max_abs = 0, mean_abs = 0;
};

/// Of a quantised graph's operators, other than those that quantise or dequantise.
struct IntegerKernels {
  int64_t count = 0, of = 0;
};

/// How the first result of one call differs from the reference's.
struct CallDifference {
  double max_abs = 0;
  /// Where the largest value of its last row is: for logits, the next token.
  int64_t top_got = 0, top_expected = 0;
};

/// Values on which a program's rounding hides less than it may on its own.
enum class OtherValues : uint8_t {
  exact,      ///< Small integers, for a program that only moves, adds and multiplies.
  sparse,     ///< Mostly zeros, so that a 16-bit accumulator has nothing to lose.
  normal,     ///< Centred and of ordinary size. Weights are kept.
  positive,   ///< In the domain of roots, logarithms and probabilities. Weights are kept.
  frozen,     ///< Inputs in place of its random draws, whose noise hides what later steps do.
  layerwise,  ///< Each quantised value is an output, and later steps are given eager PyTorch's.
  float32,    ///< Its own 16-bit values, in a float32 copy of the program.
};

/// One case on one backend.
struct Result : Outcome {
  std::string case_id;
  std::string backend;
  /// The case's distinct operators and modules.
  std::vector<std::string> ops;
  std::optional<Mismatch> mismatch;
  /// The worst error in noise units; 0 if the outputs were within a few ULP.
  double units = 0;
  /// How many operators ran where.
  std::map<std::string, int64_t> placement;
  /// Only in a hunt. See hunt/frontier.h.
  std::vector<Mark> reached;
  /// For a converted file that fails: what a fresh conversion of its model does.
  std::string remark;
  std::optional<IntegerKernels> integer_kernels;
  /// One for each call, if there are several.
  std::vector<CallDifference> calls;
  /// It is `wrong` only for what it did with memory, and would else have passed. It is not saved.
  bool has_right_values = false;
  /// The device or delegate that was asked for ran none of the case.
  bool off_device = false;
  /// The number of cases in the graph that gave this verdict.
  int packed = 1;
  bool cached = false;
  /// The changes of values, in order, that made the case to which the verdict and mismatch belong.
  std::vector<OtherValues> other_values;
  /// For a model: the folders of the findings that explain it.
  std::vector<std::string> findings;
  /// The sample that gave the verdict, of a case that has several.
  int sample = 0;
  /// The case is giant, and some of its rows were judged. See run/parts.h.
  bool by_rows = false;
  /// Likewise some stretches of its long axis.
  bool by_stretches = false;
  /// One for each sample, if the outputs are small or plain error measures were asked for.
  std::vector<Difference> differences;
  /// The run that gave the expected values, if that was not the reference. `pass` means it ran.
  std::optional<Outcome> baseline;
  /// Set for a failure that did not repeat in every run.
  std::optional<Rate> rate;
  /// It is one of the cases that have failed together, so it must be run with them again.
  bool in_failing_pack = false;
  /// For the result of such a pack: the ids of its cases.
  std::vector<std::string> members;
};

Json to_json(const Result& result);
/// Throws Json::exception or Error on anything that `to_json` could not have written.
Result result_from_json(const Json& json);

/// One line on what happened: where the bad elements are, or the signal and the function.
std::string headline(const Outcome& outcome);
/// The same, after how often it failed if that was not in every run.
std::string headline_with_rate(const Result& result);

/// Cases that pass alone and fail together get one more result. Its id is this, followed by their
/// ids joined by "+".
inline constexpr std::string_view kPackIdPrefix = "pack:";

}  // namespace opcliff
