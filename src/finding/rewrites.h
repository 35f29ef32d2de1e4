#pragma once

#include <span>

#include "oracle/evaluation.h"

namespace opcliff {

/// Steps that take the place of one. The last has its name. If it had several results, the last
/// stands for the first of them, and the one before it has the others.
using Replacement = std::vector<Step>;

/// Another way to compute the same thing, which a backend may get right.
struct Rewrite {
  /// Its name in a rule.
  std::string_view id;
  /// What to tell the user to do.
  const char* advice;
  /// For a rewrite of one step. Empty where it does not apply. No new tensor may have more than
  /// `most_elements`, if the rewrite is about size.
  Replacement (*of_step)(const Case& c, const Step& step, const Evaluation& shapes,
                         int64_t most_elements) = nullptr;
  /// For one of an output, which the caller must undo: the step to follow it.
  std::optional<Step> (*of_output)(const Case& c, const Ref& output,
                                   const Evaluation& shapes) = nullptr;
  /// For one of the whole graph.
  std::optional<Case> (*of_case)(const Case& c, const Evaluation& shapes) = nullptr;

  /// The case, rewritten wherever this applies. Nothing if that is nowhere.
  std::optional<Case> apply(const Case& c, const Evaluation& shapes) const;
};

/// The least intrusive first.
std::span<const Rewrite> rewrites();
/// Null if there is none of that id.
const Rewrite* find_rewrite(std::string_view id);

}  // namespace opcliff
