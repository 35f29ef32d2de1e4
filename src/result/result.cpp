#include "result/result.h"

#include <fmt/format.h>

#include "process/backtrace.h"
#include "support/text.h"

namespace opcliff {

std::string headline(const Outcome& outcome) {
  std::string line = outcome.message.substr(0, outcome.message.find("\nwhich led to"));
  const std::string function = faulting_function(outcome.backtrace);
  if (outcome.verdict == Verdict::crash && !function.empty()) line += ", in " + function;
  return one_line(line, 400);
}

std::string headline_with_rate(const Result& result) {
  if (!result.rate) return headline(result);
  return fmt::format("in {} of {} runs: {}", result.rate->failures, result.rate->runs,
                     headline(result));
}

}  // namespace opcliff
