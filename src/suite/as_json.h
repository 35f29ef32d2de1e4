#pragma once

#include "suite/tree.h"
#include "support/json.h"

namespace opcliff::suite {

/// A parsed value as JSON. With this, known failures, findings, rules and overrides are read by
/// the suite's parser, which takes what people type and names the place of what it cannot.
/// Throws Error on a key that is given twice.
Json as_json(Node node);

/// Throws Error unless the value of a file's "format" is a number from 1 to `newest`.
void check_format(Node node, int64_t newest);

}  // namespace opcliff::suite
