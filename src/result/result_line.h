#pragma once

#include "result/result.h"

namespace opcliff {

/// A line of `--results`: the result, and what its verdict means when `failing` are the verdicts of
/// `--fail-on`. The Python API and the pytest plugin read those keys, and so need no table of
/// verdicts. docs/running.md lists them.
Json result_line(const Result& result, const std::set<Verdict>& failing);

}  // namespace opcliff
