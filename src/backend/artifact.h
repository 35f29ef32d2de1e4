#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tensor/dtype.h"
#include "tensor/shape.h"

namespace opcliff {

/// An input of a converted model's file.
struct Port {
  /// Empty if the format keeps no names.
  std::string name;
  /// Nothing if it takes something other than a tensor of one of torch's dtypes.
  std::optional<Dtype> dtype;
  /// A size of -1 may be anything. Nothing if so may the rank.
  std::optional<Shape> shape;
};

/// What a converted model's file says of itself.
struct ArtifactFacts {
  std::vector<Port> inputs;
  /// Their names, which may be empty.
  std::vector<std::string> outputs;
  /// The inputs' sizes are upper bounds.
  bool bounded = false;
  /// Inputs that the model writes to come back before its results, and not after.
  bool writes_first = false;
  /// The coarsest float dtype of its weights.
  Dtype precision = Dtype::float32;
  bool quantised = false;
};

/// Such a file, and how it stands for a case.
struct Artifact {
  std::string path;
  /// For each input of the file, the case's argument that it is.
  std::vector<std::string> inputs;
  /// For each result of the case, its position among the file's outputs; and after those, if it
  /// `returns_writes`, the same for each argument that is written to. Empty to take them in order.
  std::vector<size_t> outputs;
  bool returns_writes = false;
};

}  // namespace opcliff
