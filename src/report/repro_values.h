#pragma once

#include "backend/backend.h"
#include "graph/case.h"

namespace opcliff {

/// A tensor of up to this many elements is written out in a script, and printed by it.
inline constexpr int64_t kMostScriptLiterals = 64;

/// Writes inputs as Python expressions. Small ones are literals. Larger ones are seeded
/// expressions, which draw other values than the engine did; or, if `exact`, files.
class ValueWriter {
 public:
  ValueWriter(uint64_t seed, Dtype precision, bool takes_float32, bool exact)
      : seed_(seed), precision_(precision), takes_float32_(takes_float32), exact_(exact) {}

  /// With `device`, it is on the one that the script's variable of that name holds.
  std::string expression(const Input& input, bool device = false);

  /// What turns a float32 tensor or module into the backend's precision.
  std::string narrowing() const;

  /// Whether an expression so far draws random numbers.
  bool is_seeded() const { return seeded_; }
  /// The tensors that they load, by file name.
  const std::map<std::string, Tensor>& files() const { return files_; }

 private:
  std::string values_of(const Input& input);

  uint64_t seed_;
  Dtype precision_;
  bool takes_float32_, exact_;
  bool seeded_ = false;
  std::map<std::string, Tensor> files_;
};

}  // namespace opcliff
