#pragma once

#include "graph/case.h"

// Changes to a case's graph. None of them checks that the result is valid.
namespace opcliff {

/// Drops the steps and inputs that no output depends on.
Case pruned(Case c);

/// `wanted`, with a number after it if the case has that name already.
std::string unused_name(const Case& c, const std::string& wanted);

/// Makes every use of `from`, in steps and outputs, a use of `to`.
void redirect(Case& c, const Ref& from, const Ref& to);
/// Renames an input or a step. An input keeps its values.
void rename(Case& c, const std::string& from, const std::string& to);

/// The case with these values before its outputs. Each is copied as soon as it is made, as a later
/// step may write to it.
Case observing(Case c, const std::vector<Ref>& values);

/// The case with one more step, which takes its first output and then `args`, in that output's
/// place.
Case with_output_step(Case c, std::string op, Args args = {});

}  // namespace opcliff
