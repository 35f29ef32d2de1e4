#pragma once

#include <map>

#include "finding/condition.h"

namespace opcliff {

/// What a graph must hold to meet a fault: operators, wired as in `reduced`, under conditions.
struct Pattern {
  Case reduced;
  std::vector<Condition> conditions;
  /// For an operator of the reduced case, others that fail in its place: globs on base names.
  std::multimap<std::string, std::string> siblings;
};

/// The base name of a step's operator. An in-place or copying form is the same operator.
std::string stem(const Step& step);

/// From the names of a pattern to the values of a graph.
using Binding = std::map<std::string, Ref>;

/// How much a match may assume.
enum class Match : uint8_t {
  /// The graph is known to fail, so all that was not measured to pass is allowed.
  lenient,
  /// Nothing has been run: a dtype must be one that was seen to fail, and values are not known.
  strict,
};

/// Each place where the graph meets the pattern, up to `most`. `shapes` is the graph's trace.
std::vector<Binding> find_matches(const Pattern& pattern, const Case& c, const Evaluation& shapes,
                                  Match match, size_t most = SIZE_MAX);

}  // namespace opcliff
