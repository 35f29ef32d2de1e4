#pragma once

#include "oracle/evaluation.h"

// What the oracle needs to know of a call: the traits in its operator's row (ops/operator.h), as
// they apply to the call's dtypes, shapes and arguments.
namespace opcliff {

/// Why an operator may have more than one right result.
enum class Freedom : uint8_t {
  none,
  ties,           ///< Which of several equal values an index points to.
  overwrites,     ///< Which of several writes to one place wins.
  cast,           ///< What a float outside an integer dtype's range becomes.
  uninitialised,  ///< Memory that nothing has written.
  equality,       ///< Whether a rounded value equals another, or 0.
  random,
  method,  ///< What its documentation leaves to the kernel, such as an infinity's effect.
  basis,   ///< The signs and order of eigenvectors and the like.
};

Rounding rounding_of(const Call& call);
Freedom freedom_of(const Call& call);
Support support_of(const Call& call);

/// About how many terms the call adds up for one element of its result.
int64_t terms_of(const Call& call);
/// Attention weighs every key for every query, in a tensor that no trace shows. 0 for another call.
int64_t scores_of(const Call& call);
Arithmetic arithmetic_of(const Call& call);

/// Whether the call only moves, adds and multiplies, so that small integers stay exact.
bool keeps_integers_exact(const Call& call);

/// Whether it may have several derivatives at a point. Nothing is known of a custom operator.
bool has_kinks(const Call& call);
/// Whether it rounds a float to a whole number of steps of some scale.
bool quantises(const Call& call);
bool is_cast(const Call& call);
/// Whether its error is in proportion to its result on any kernel, as a product's is.
bool errs_in_proportion(const Call& call);
bool is_exponential(const Call& call);
/// Whether its result changes meaning in another dtype, as a bit cast's does.
bool depends_on_representation(const Call& call);
/// Whether it blends neighbours, of which one with a weight of 0 may or may not be read.
bool interpolates(const Call& call);
/// Whether it subtracts a mean, so that an infinite element gives NaN or infinity by the method.
bool centres(const Call& call);
/// Whether its results after the first are statistics that are saved for the backward pass. Devices
/// differ in their dtype, and in whether batch norm has any outside training.
bool saves_statistics(const Call& call);
bool has_data_dependent_shape(const Call& call);
/// Whether it is `==` or `!=`, as opposed to a test for 0.
bool compares_for_equality(const Call& call);
/// Whether it gives the index of the first of several equal values, as its documentation promises.
bool gives_first_index(const Call& call);
/// Whether what it does to a row of its first axis may depend on how far along that row is.
bool counts_rows(const Call& call);

}  // namespace opcliff
