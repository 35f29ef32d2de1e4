#pragma once

#include "graph/case.h"

namespace opcliff {

/// One thing about a kernel's inputs that has a few named options, such as the layout of `x`.
struct Facet {
  enum class Kind : uint8_t {
    dtype,  ///< Of an input, and of the others that have its dtype in the example.
    layout,
    values,
    argument,  ///< A parameter that is no tensor. Its options are named as in Python.
  };
  struct Option {
    std::string name;
    std::function<void(Case&)> apply;
  };

  Kind kind = Kind::dtype;
  /// An input or a parameter.
  std::string of;
  /// The plainest first.
  std::vector<Option> options;

  /// Its place among `options`; their number if there is none such.
  size_t find(std::string_view name) const;
};

/// The name of the option that the case has. Empty if it has no such input, or if the argument
/// differs between calls.
std::string option_in(const Case& c, Facet::Kind kind, const std::string& of);
inline std::string option_in(const Case& c, const Facet& facet) {
  return option_in(c, facet.kind, facet.of);
}

Case with_option(Case c, const Facet::Option& option);

/// "x.layout=transposed", or "eps=0.001".
std::string choice_text(const Facet& facet, const Facet::Option& option);

/// Changes an input's recipe, in every call.
Facet::Option change_of_input(std::string name, std::string input,
                              std::function<void(TensorSpec&)> change);

/// Every option of each facet that makes sense for these inputs of the example. The reference has
/// yet to accept them.
Facet dtype_facet(const Case& example, const Input& input);
Facet layout_facet(const Input& input);
/// `wanted` are the user's own options. With none, it has numbers near the example's.
Facet argument_facet(const Case& example, const std::string& parameter, Args wanted);

/// An argument, in effect: whether these weights of a module are "initial" or "varied".
Facet weights_facet(const std::vector<std::string>& names);
/// Another: the setting kConfiguration, from 1 to `count`.
Facet configuration_facet(int64_t count);

/// The names that a layout may have.
std::vector<std::string> layout_names();

}  // namespace opcliff
