#pragma once

#include "hunt/changes.h"

// An optimiser goes wrong on a graph that is nearly one of its patterns, as it checks less than its
// rewrite relies on. These changes know no pattern: each breaks one thing that any might rely on.
namespace opcliff {

/// Whether changes leave its result defined, which they may not with a write, or with scales that
/// must fit what they quantise.
bool can_be_mutated(const Case& c);

/// Whether each float that it casts to an integer is sure to fit. Any other becomes anything.
bool has_defined_casts(const Case& c, const Evaluation& shapes);

/// The changes of one kind that a case allows.
struct Mutations {
  std::string kind;
  changes::Changes left;

  /// The case with one of them, which its id names. Nothing once all have been tried. Eager
  /// PyTorch may reject it.
  std::optional<Case> next(const Case& c, Random& random);
};

/// Which changes are likeliest to reach something new.
struct Leaning {
  /// Those that change which operators the case has.
  bool explores = false;
  /// Operators that the backend has looked for in it.
  std::span<const std::string> looked_for;
  /// How many near misses its pattern has had, if that is counted. The kinds then take turns.
  std::optional<size_t> turn;
  /// Its sizes are a user's own, so they move only by a change of their kind.
  bool keeps_sizes = false;
};

/// One change among those of its kind.
struct Turn {
  size_t kind = 0, change = 0;
};

/// Every change that a case allows, once. Kinds take turns by their weights, so that any first few
/// are those likeliest to show something.
std::vector<Turn> every_mutation(const Case& c, const Evaluation& shapes, Random& random);

/// Only that change. On a case with other sizes, it is a like one.
Mutations mutation_at(const Case& c, const Evaluation& shapes, Turn turn);

/// Of a kind that `random` picks. `shapes` must have the steps' parameters.
Mutations mutations_of(const Case& c, const Evaluation& shapes, Random& random,
                       const Leaning& leaning = {});

}  // namespace opcliff
