#pragma once

#include "suite/scope.h"

/// The parts of the suite language. Each function throws Error.
namespace opcliff::suite {

/// A `tensor`, `scalar_tensor` or `const_tensor` node, as an input that has no name yet.
Input read_tensor(const Scope& scope, Node node);
/// The fields of a tensor node.
Fields tensor_fields(const Scope& scope, Node node);
/// A node's dtype: from its `dtype` key, or else from its `kind`.
std::optional<Dtype> declared_dtype(const Fields& fields);
/// A `low` or `high` of whole numbers. Outside graph tests a fraction is dropped, with a warning.
int64_t whole_number(const Scope& scope, Node node, std::string_view what);

/// An input of a graph test: a tensor, or `{number: 0.5}`. It has no name yet.
Input read_input(const Scope& scope, Node node);

/// Adds what a graph test says of how it is called: its imports, later calls, gradients and so on.
void read_calling(const Scope& scope, const Fields& fields, Case& c);

/// Checks that a region has the arguments and bodies that its kind takes.
void check_region(const Fields& fields, const Step& step);

/// One entry of `tests` that has a `graph`.
Test read_graph_test(Context& context, Node node);

/// One entry of `tests` in opdiff's language: a single test, or all that a template expands to.
std::vector<Test> read_opdiff_tests(Context& context, Node node);
/// Checks the types, keys, dtypes and refs of an input node, and leaves its sizes unread.
void check_form(const Scope& scope, Node node);

/// The values that a template gives its variables in one test.
struct Variant {
  Bindings vars;
  /// "__bias=True__size=3".
  std::string id_suffix;
};

/// Calls `visit` for each combination of a template's `vars` and `cases`, in opdiff's order.
void for_variants(const Scope& scope, const Fields& fields,
                  const std::function<void(Variant)>& visit);

}  // namespace opcliff::suite
