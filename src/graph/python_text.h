#pragma once

#include "graph/case.h"

// A case as Python source. Text from a suite only ever lands inside a string literal.
namespace opcliff {

std::string python_string(std::string_view text);
std::string python_attribute(const std::string& owner, const std::string& name);
std::string python_scalar(const Scalar& value, Dtype dtype);

/// `name_of` gives the variable that holds an input or a step.
using NameOf = std::function<std::string(const std::string&)>;
std::string python_arg(const Arg& arg, const NameOf& name_of = std::identity());
/// `a, b, key=c`.
std::string python_arguments(const Args& args, const Kwargs& kwargs, const NameOf& name_of);
/// An expression for a dotted path or a `file:` symbol. The latter needs `import_file`.
std::string python_symbol(const std::string& path);

/// Whether the path is like "file:model.pt::Model": a user's module, as `check` saves it.
bool is_saved_module(const std::string& path);

}  // namespace opcliff
