#pragma once

#include <string>

#include "graph/case.h"
#include "support/json.h"

namespace opcliff {

/// A case as a worker reads it: all but the id and the inputs' values.
/// An argument that JSON has no word for is an object with one key, such as {"ref": ["x", -1]}.
Json to_wire(const Case& c);
std::string wire_text(const Case& c);

/// The steps and outputs of a graph that a worker has exported.
Step step_from_wire(const Json& step);
Ref ref_from_wire(const Json& ref);
Arg arg_from_wire(const Json& arg);

Json to_wire(const TensorType& type);
TensorType type_from_wire(const Json& type);

/// Equal for two cases exactly when they compute the same thing from the same values.
std::string content_hash(const Case& c);

}  // namespace opcliff
