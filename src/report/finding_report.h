#pragma once

#include "finding/finding.h"

namespace opcliff {

/// Fills in the finding's `title`, `inputs` and `code`.
void put_into_words(Finding& finding);

/// report.md, ready to paste into a tracker. `repro` is the text of repro.py.
std::string finding_report(const Finding& finding, const std::string& repro,
                           const std::string& saved_repro, const std::string& layout);

/// The name of the template for its report, which follows its project's issue form.
std::string report_layout(const Finding& finding);

/// The short form, for the terminal.
std::string finding_summary(const Finding& finding);

}  // namespace opcliff
