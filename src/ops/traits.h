#pragma once

#include <cstdint>
#include <string_view>

// The words in which a row describes an operator. See ops/operator.h. The first value of each
// enumeration is the default.
namespace opcliff {

/// What an operator adds up.
enum class Terms : uint8_t { values, products, squares, deviations, exponentials, logarithms };

/// The values that a random operator may draw.
enum class Support : uint8_t {
  any,
  unit,  ///< From 0 to 1.
  not_negative,
  from_to,  ///< Between its arguments `from` and `to`.
  permutation,
  coin,      ///< 0 or 1, by the probability in its operand.
  category,  ///< An index, by the weights in its operand.
};

}  // namespace opcliff

namespace opcliff::ops {

/// How it rounds. The oracle's `rounding_of` combines this with a call's dtypes.
enum class Kind : uint8_t {
  smooth,
  moves,       ///< It copies values, which is exact in every dtype.
  selects,     ///< It picks or compares values, which is exact unless they are complex.
  casts,       ///< It is exact if the new dtype holds every value of the old.
  rounded,     ///< It is correctly rounded, and exact on small integers.
  quotient,    ///< It cuts a computed quotient, so it jumps where that is nearly whole.
  saturating,  ///< Smooth, and commonly computed to within an ULP of 1 rather than of its result.
};

/// Where to read how many terms it adds up for one element of its result.
enum class Length : uint8_t {
  none,
  reduced,         ///< The input's elements for each result; for a scan, its longest axis.
  product,         ///< The first operand's last axis.
  biased_product,  ///< The second operand's last axis.
  convolution,     ///< The weights for one output channel.
  window,          ///< The kernel size.
  classes,         ///< The classes or the batch, whichever is larger.
  attention,       ///< The keys or the features, whichever are more.
  norm,            ///< As `reduced`, but a result of the input's size may take a whole sample.
  layer_norm,      ///< The normalised shape.
  batch_norm,      ///< One channel of the whole batch.
  instance_norm,   ///< One channel of one sample.
  group_norm,      ///< One group of channels of one sample.
};

struct Sum {
  Terms terms = Terms::values;
  Length length = Length::reduced;
};

/// How it gives indices, which may point at any of several equal values. See oracle/ties.cpp.
enum class Ties : uint8_t {
  none,
  any,      ///< Values, and an index for each.
  argmax,   ///< Only an index, which is the first. With no `dim`, into the flattened input.
  max,      ///< Values, and with a `dim` the first index of each.
  scan,     ///< Values, and for each an index that is no further along than itself.
  sort,     ///< Values, and each index once.
  argsort,  ///< Only the indices of a sort.
  topk,     ///< A part of a sort, perhaps in any order. `dim` follows `k`.
  kth,      ///< As `any`, but `dim` follows `k`.
  mode,     ///< Any of the most frequent values, and an index of it.
};

/// How it addresses its writes, of which several may hit one place. See oracle/overwrites.cpp.
enum class Writes : uint8_t { none, scatter, index_copy, put, index_put, unpool };

/// Which decomposition it is, whose vectors have free signs. See oracle/bases.cpp.
enum class Basis : uint8_t {
  none,
  svd,     ///< U, S and V.
  svd_vh,  ///< U, S and the conjugate transpose of V.
  eigh,
  eig,  ///< Its eigenvalues come in any order.
  qr,
  reflectors,  ///< Householder reflectors, which are not checked.
};

/// The formula that has no case for a NaN or an infinity, or from which eager PyTorch departs for
/// one. See oracle/methods.cpp.
enum class Nonfinite : uint8_t {
  defined,
  sign,
  exponent,
  floor_division,
  rounded_division,  ///< As its argument `rounding_mode` says.
  bessel,
  softmax,
  scaled_product,  ///< With `alpha=0`, the matrices may or may not be read.
  attention,
  distance,
  interpolation,  ///< A neighbour with a weight of 0 may or may not be read.
};

/// When the shape of its result depends on its operands' values.
enum class Varies : uint8_t { if_tagged, never, always, with_mask, with_one_operand };

/// Which of its arguments follow from its first operand's shape. See ops/refit.cpp.
enum class Refit : uint8_t {
  none,
  reshape,
  unflatten,
  expand,
  layer_norm,
  group_norm,
  native_group_norm,
  fold,
  top,
  select,
  narrow,
  split,
};

enum Flag : uint64_t {
  // Arithmetic.
  kMultilinear = 1U << 0U,   ///< It only multiplies and adds, and does not divide its sum.
  kRoot = 1U << 1U,          ///< Its result goes with the square root of its sum.
  kFewTerms = 1U << 2U,      ///< It adds a fixed few terms, as `addcmul` does.
  kOneFunction = 1U << 3U,   ///< It is one function of several operands, with no inner steps.
  kProportional = 1U << 4U,  ///< On any kernel, its error is in proportion to its result.
  kExponential = 1U << 5U,   ///< Its relative error grows with the size of its operand.
  kDivides = 1U << 6U,       ///< It divides by its second argument, so it halves exactly.
  kCounts = 1U << 7U,        ///< It counts in steps, which is exact if they have few bits.
  kNextFloat = 1U << 8U,     ///< Its result depends on the spacing of its dtype's values.
  kBitCast = 1U << 9U,       ///< If its result has another dtype, it has the same bits.

  // Free choices.
  kUninitialised = 1U << 10U,    ///< It does not write its result.
  kTestsEquality = 1U << 11U,    ///< It is `==` or `!=`.
  kTestsZero = 1U << 12U,        ///< It takes its operands as truth values.
  kAntialiased = 1U << 13U,      ///< It interpolates with `antialias=True`.
  kOvershoots = 1U << 14U,       ///< It may interpolate beyond the range of its input.
  kSavesStatistics = 1U << 15U,  ///< Its results after the first are for the backward pass.

  // Operands and axes.
  kCastsLast = 1U << 16U,        ///< The operand that it casts is its last, not its first.
  kDiagonal = 1U << 17U,         ///< It treats an element by its distance from the diagonal.
  kRolls = 1U << 18U,            ///< It takes shifts, and then as many axes.
  kPermutes = 1U << 19U,         ///< Its list of axes names each axis once.
  kUnitAxis = 1U << 20U,         ///< It only adds or drops axes of size 1.
  kMergesSpace = 1U << 21U,      ///< The axes after the channels may be flattened into one.
  kMergesAxes = 1U << 22U,       ///< Neighbouring axes in its `dim` may be flattened into one.
  kView = 1U << 23U,             ///< Its result never takes memory of its own.
  kInPlaceSiblings = 1U << 24U,  ///< In place, it has as siblings the others with this flag.

  // What the reference worker must know.
  kWritesSilently = 1U << 25U,  ///< It may update operands after the first, whatever its schema.
  kTrustsShapes = 1U << 26U,    ///< It, or its gradient, overruns operands that do not fit.
  kReadsStrides = 1U << 27U,    ///< It is no view, yet depends on its operand's strides.

  // Gradients and memory.
  kKinks = 1U << 28U,    ///< It has several derivatives at some points, such as ties.
  kMayCopy = 1U << 29U,  ///< Its operand's strides decide whether its result is a view.

  // Quantisation.
  kQuantises = 1U << 30U,  ///< It rounds its first operand to a whole number of steps.
  kNoFloat64 = 1U << 31U,  ///< It takes and gives floats of at most 32 bits.

  // Giant tensors.
  kSlides = 1ULL << 32U,  ///< It works out each element from a few neighbours, alike at any place.

  // Sparse values.
  kCountsZeros = 1ULL << 33U,  ///< Operands of 0 still add a term to its sum, such as a margin.
};

/// It pools over so many trailing axes.
struct Pools {
  int axes = 0;
};

/// The argument at this position is a list of sizes that are its own, as in `zeros` and `expand`.
struct Sizes {
  int position = -1;
};

/// The operators that take its arguments, nearest first. `explain` tries them in its place.
struct Siblings {
  std::string_view names;
};

// Grouping takes a fault of one member of a group for a fault of the others. See ops/kin.h. A group
// is named after one of its members, and an operator may be in several: `Namesake{"a b"}`.

/// It is the same operator under another name, or at another rank.
struct Namesake {
  std::string_view groups;
};
/// It may share a kernel with the others, and may as well have its own.
struct Relative {
  std::string_view groups;
};
/// It is built on the same primitive, so it tends to treat NaN, infinities and empty tensors alike.
struct Cousin {
  std::string_view groups;
};

}  // namespace opcliff::ops
