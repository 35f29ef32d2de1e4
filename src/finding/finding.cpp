#include "finding/finding.h"

#include "graph/kernel_step.h"
#include "graph/python_text.h"
#include "graph/sweep.h"
#include "support/text.h"
#include "tensor/strides.h"

namespace opcliff {

std::string_view outcome_word(const Trial& trial) {
  if (trial.sign == Sign::fails) return "fails";
  return trial.result.verdict == Verdict::pass ? "works" : name(trial.result.verdict);
}

Case failing_sample(const Finding& finding) {
  const Case& c = finding.reduced;
  if (!is_symbolic(c)) return c;
  // A death does not say which sample it was, and reduction has left only one besides the first.
  const int sample = finding.result.mismatch ? finding.result.sample : samples_of(c) - 1;
  return with_values_of(c, finding.seed, sample);
}

std::string inputs_text(const Case& c) {
  std::vector<std::string> parts;
  for (const Input& input : c.inputs) {
    parts.push_back(input.name + ": " + input_text(input));
    if (tests_a_kernel(c) && layout_name(input.spec) != "contiguous")
      parts.back() += " " + std::string(layout_name(input.spec));
  }
  return join(parts, ", ");
}

std::string input_text(const Input& input) {
  if (!input.number) return swept_type_text(input);
  return python_scalar(input_values(input, 0).at(0), Dtype::float64);
}

}  // namespace opcliff
