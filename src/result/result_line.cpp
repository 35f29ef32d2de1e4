#include "result/result_line.h"

#include <nlohmann/json.hpp>

namespace opcliff {

Json result_line(const Result& result, const std::set<Verdict>& failing) {
  static const std::set<Verdict> kFailingByDefault = default_failing_verdicts();
  const Verdict verdict = result.verdict;
  const bool fails = failing.contains(verdict);
  const bool fails_by_default = kFailingByDefault.contains(verdict);
  const bool compared = was_compared(verdict);
  // A `wrong` result that `--fail-on` lets through is not shown as a test that passed.
  const char* unless_failed = compared && !fails_by_default ? "passed" : "skipped";

  Json line = to_json(result);
  line["ok"] = is_right(verdict);
  line["accepted"] = failing.empty() || (compared && !fails);
  line["test_outcome"] = fails ? "failed" : unless_failed;
  // Each condition outweighs all those after it.
  line["severity"] = (fails ? 8 : 0) + (fails_by_default ? 4 : 0) + (compared ? 0 : 2) +
                     (verdict == Verdict::pass ? 0 : 1);
  return line;
}

}  // namespace opcliff
