#pragma once

#include "finding/finding.h"
#include "report/repro_values.h"

// The part of a repro script for a program that is more than one call on separate tensors.

namespace opcliff {

/// Whether the finding's script is of that kind.
bool needs_observer(const Finding& finding, const Case& c);

/// The one row of a giant output that the script compares, if it was judged by rows.
std::optional<int64_t> judged_row(const Result& result);
/// The number of elements in a row of the output that differs.
int64_t row_width(const Mismatch& mismatch);

/// The inputs and weights that the script's model returns after its results, as a write to them is
/// seen in no other way.
std::vector<std::string> returned_writes(const Finding& finding, const Case& c,
                                         const BackendSource& backend);

/// The lines of `observe(load, device)`. That makes a model and inputs, loads the model, makes each
/// call and backward pass, and returns what is wrong.
std::vector<std::string> observer_lines(const Finding& finding, const Case& c,
                                        const BackendSource& backend, ValueWriter& values);

}  // namespace opcliff
