#pragma once

#include "graph/case.h"

// A case's steps as Python. A report shows this text, a repro script holds it, and a worker runs it
// if the case has regions, which no FX graph states as a user would.

namespace opcliff {

/// The name of an input or a step there: its own, unless a repro script uses that for another
/// purpose. A weight or a module is the attribute `self.NAME_`.
std::string python_variable(const std::string& name);

/// "self.w_" for the weight w; and "self.net_.bias" for "net.bias", which a module holds.
std::string weight_text(const std::string& model, const std::string& name);

/// "self, x, y".
std::string forward_parameters(const Case& c);

/// The steps and a `return`, each line after `indent`.
std::string forward_lines(const Case& c, std::string_view indent);

}  // namespace opcliff
