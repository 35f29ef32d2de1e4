#pragma once

#include "finding/finding.h"

namespace opcliff {

/// Gives the text of a file among the templates: the script's, or that of one of its helpers.
using ReproLayouts = std::function<std::string(const std::string& file)>;

/// For a script's first line. Python would read the "coding: sin" of "int4_encoding: sin" there
/// as the name of the file's encoding.
std::string title_comment(const Finding& finding);

/// Whether the backend is to convert the case with symbolic sizes or integers.
bool has_symbolic_repro(const Finding& finding);

/// Whether the case is a user's own module, as `check` saves it.
bool is_users_module(const Case& c);

/// A script that needs nothing of opcliff, and the tensors that it loads, by file name.
struct Repro {
  std::string script;
  std::map<std::string, Tensor> files;
};

/// See ValueWriter for `exact_values`.
Repro write_repro(const Finding& finding, const BackendSource& backend, const ReproLayouts& layouts,
                  bool exact_values, double timeout_seconds);

}  // namespace opcliff
