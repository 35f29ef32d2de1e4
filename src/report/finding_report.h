#pragma once

#include "explain/finding.h"

namespace opcliff {

/// The repro script, and what happened when it was run.
struct CheckedRepro {
  std::string script;
  bool fails = false;
};

/// report.md, ready to paste into a tracker. `environment` is from `describe_environment`.
std::string finding_report(const Finding& finding, const CheckedRepro& repro,
                           const Json& environment, const std::string& layout);

Json finding_json(const Finding& finding, const CheckedRepro& repro, const Json& environment);

/// The short form, for the terminal.
std::string finding_summary(const Finding& finding);

}  // namespace opcliff
