#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/case.h"

// Cases that are valid by construction, aimed at the edges where backends break.
namespace opcliff {

/// One edge along one axis, such as "size/above_2^16" or "values/nan".
struct Edge {
  std::string name;
  /// About how many elements the largest tensor of such a case has.
  int64_t elements = 0;
};

/// What a case is about: an operator, a torch.nn layer, or a chain of operators.
struct Subject {
  enum class Kind : uint8_t { op, layer, chain };
  /// "aten::sum.dim_IntList", "torch.nn.Conv2d" or "chain:pointwise_into_reduction".
  std::string name;
  Kind kind = Kind::op;
  /// Subjects of one family tend to share their faults.
  std::string family;
  /// Every operator that its cases may be about.
  std::vector<std::string> ops;
  /// The edges that apply to it, as indices into `edges()`. The first is the ordinary case.
  std::vector<size_t> edges;
  /// Its row in its table, from 0. Tables start with what models use most.
  size_t place = 0;
  /// It is a chain as an optimiser looks for it.
  bool is_pattern = false;
  /// Set if its cases are random programs, each unlike the last.
  Case (*random_program)(uint64_t seed) = nullptr;
  /// Those are programs of views and writes.
  bool writes = false;
};

const std::vector<Edge>& edges();
const std::vector<Subject>& subjects();

/// A case at that edge, with everything else drawn from `seed`: the same on every platform.
/// Nothing if this draw cannot reach the edge.
std::optional<Case> make_case(const Subject& subject, size_t edge, uint64_t seed);

/// Whether models are mostly made of operators like this one, whose result is defined for any
/// operands that eager PyTorch accepts.
bool is_common(std::string_view op);

/// Whether the functions below can call the operator with this base name, as they can any common
/// one.
bool can_be_chained(std::string_view op);

/// A call of an operator, with the inputs that it needs. Its names are new to the case.
struct Extension {
  std::vector<Input> inputs;
  std::vector<Step> steps;
  Ref result;
};
/// One whose first operand is `value`: of `op`, or of any common one. Nothing if this draw finds
/// none.
std::optional<Extension> extension_of(const Case& c, const Ref& value, const TensorType& type,
                                      uint64_t seed, std::string_view op = {});
/// A small graph of these operators or their like, mostly in this order. See catalog/tangles.h.
std::optional<Case> tangle_of(std::span<const std::string> ops, uint64_t seed);

/// The same program on other values, which one conversion can run too: the special floats, and
/// values that are all negative or tied. Each id is the case's with a suffix.
std::vector<Case> revalued(const Subject& subject, const Case& c);

}  // namespace opcliff
