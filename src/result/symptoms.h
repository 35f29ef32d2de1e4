#pragma once

#include "result/result.h"

// Compares how two cases failed, without looking at the cases. See finding/sameness.h for the
// whole question of whether they show one fault.
namespace opcliff {

/// Whether two failures have the same verdict and stage, and the same signal,
/// top frame and last words; or the same exception; or the same kind of mismatch.
bool same_symptom(const Result& a, const Result& b);

/// Whether two failures have a mark in common that two causes would hardly leave: the same last
/// words, faulting function or exception; the same wrong dtype; or values that are off by the same
/// amount or factor. It is what it takes to call failures of different operators one fault.
bool same_damage(const Result& a, const Result& b);

/// Whether two runs of one case fail with the same wrong result, or leave the same mark.
bool same_answer(const Result& a, const Result& b);

/// Whether both have wrong values, finite or not: both in a gradient, or neither.
bool wrong_alike(const Result& a, const Result& b);

}  // namespace opcliff
