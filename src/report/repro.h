#pragma once

#include "finding/finding.h"

namespace opcliff {

/// The text of the script's template, and of the helpers that some scripts have.
struct ReproLayouts {
  std::string script, symbolic, periodic;
};

/// A script that needs nothing of opcliff, and the tensors that it loads, by file name.
struct Repro {
  std::string script;
  std::map<std::string, Tensor> files;
};

/// Small inputs are literals. Larger ones are seeded expressions, which draw other values than the
/// engine did; or, with `exact_values`, files.
Repro write_repro(const Finding& finding, const BackendSource& backend, const ReproLayouts& layouts,
                  bool exact_values, double timeout_seconds);

/// A case's steps as the lines of a Python function, each after `indent`.
std::string forward_lines(const Case& c, std::string_view indent);

}  // namespace opcliff
