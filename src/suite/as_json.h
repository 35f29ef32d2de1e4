#pragma once

#include "suite/tree.h"
#include "support/json.h"

namespace opcliff::suite {

/// A parsed value as JSON. Known failures, findings, rules and overrides are read through this,
/// because the suite's parser accepts comments and trailing commas, and gives the line and column
/// of an error. Throws Error on a key that is given twice.
Json as_json(Node node);

/// Throws Error unless the value of a file's "format" is a number from 1 to `newest`.
void check_format(Node node, int64_t newest);

}  // namespace opcliff::suite
