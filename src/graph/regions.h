#pragma once

#include "graph/case.h"

// A region is a step that holds steps. Its `op` is one of the names below. It gives one tensor, or
// several, as its body does.

namespace opcliff {

/// Takes a predicate. Its bodies are the branches for true and for false.
inline constexpr const char* kCond = "cond";
/// Takes the values that it carries. Its bodies, the test and the turn, have a parameter for each.
inline constexpr const char* kWhileLoop = "while_loop";
/// Takes a list of values to carry, and a list of tensors to go along. Its body takes the former
/// and a row of each of the latter, and gives the next values and then rows, which are stacked.
inline constexpr const char* kScan = "scan";
/// Takes tensors. Its body takes a row of each, and gives rows, which are stacked.
inline constexpr const char* kMap = "map";
/// Takes a dtype, or false to turn autocast off; and then a kind of device, if that is not "cpu".
inline constexpr const char* kAutocast = "autocast";
inline constexpr const char* kNoGrad = "no_grad";
inline constexpr const char* kEnableGrad = "enable_grad";

/// Whether the region runs its one body once, in some mode.
bool is_mode(const Step& step);

/// The steps, each followed by those in its bodies, at any depth.
std::vector<const Step*> all_steps(const std::vector<Step>& steps);

bool has_regions(const Case& c);

/// Whether autocast is on for any step.
bool uses_autocast(const Case& c);

/// The case with a region around all its steps, in place of autocast around its calls. An exported
/// program has no caller that could turn that on.
Case with_autocast_inside(Case c);

/// The case with one run of one of a region's bodies in the region's place: a branch, the steps of
/// a mode, or the first turn of a loop. Nothing if that leaves a later step without a value.
std::optional<Case> with_body_inlined(const Case& c, size_t step, size_t body);

}  // namespace opcliff
