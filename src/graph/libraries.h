#pragma once

#include "graph/case.h"

// PyTorch's quantisation operators exist only once their library is imported. A case that names one
// needs no `imports` for it.
namespace opcliff {

/// For each namespace of such operators, the module that registers them.
const std::map<std::string, std::string>& quantisation_libraries();

/// Whether the operator is of one of those libraries.
bool is_of_quantisation(std::string_view op);

/// The operator's `base_name`, without the namespace of such a library.
std::string_view everyday_name(std::string_view op);

/// The case's own imports, after the libraries of its operators.
std::vector<std::string> imports_of(const Case& c);

/// Whether it calls such an operator, or is a module that needs their library.
bool is_quantised(const Case& c);

}  // namespace opcliff
