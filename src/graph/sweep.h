#pragma once

#include "graph/case.h"

// Symbolic shapes: a case is converted once, at sample 0, and later samples have other sizes.
namespace opcliff {

inline bool is_symbolic(const Case& c) { return samples_of(c) > 1; }

Shape shape_at(const Input& input, int sample);

/// With the shapes of that sample, and no symbolic axis. Given values are cut or repeated.
Input at_sample(Input input, int sample);
Case at_sample(Case c, int sample);

/// The same, holding the very values that the sample has in a run with this seed.
Case with_values_of(const Case& c, uint64_t seed, int sample);

/// Makes symbolic each axis at which one of the `later` shapes differs from the input's own. They
/// must have its rank.
void set_sweep(Input& input, std::span<const Shape> later);

/// The case with a sweep of only that sample's sizes. The sample must be one of the sweep's.
Case sweeping_only(Case c, int sample);

/// What a message about a sample starts with: "at x[7,3], converted at x[4,3]: ". Without a sweep,
/// "sample 2: ", and nothing for the first.
std::string sample_prefix(const Case& c, int sample);

/// "float32[4->7,3]" for an input whose first axis is converted as 4 and run as 7 too.
std::string swept_type_text(const Input& input);

/// The elements under another shape of the same rank: cut, at their end unless `from_end`, or
/// repeated.
Tensor cut_or_repeat(const Tensor& from, const Shape& shape, bool from_end = false);

}  // namespace opcliff
