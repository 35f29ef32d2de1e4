#pragma once

#include "oracle/lineage.h"

// Every figure at which a verdict changes. docs/oracle.md gives the reason for each.
namespace opcliff {

/// Up to `pass` is rounding. From `wrong` on is a fault, unless narrow arithmetic explains it.
struct Band {
  double pass = 0, wrong = 0;
};

struct Limits {
  /// The worst element's error, in noise units.
  Band worst;
  /// The RMS error, in units of a careful kernel's.
  Band rms;
  /// The error that is in proportion to the result, in machine epsilons.
  Band bias;
  /// An error of more than this share of a value's size is gross, whatever explains it.
  double ceiling = 0;
  /// The factor by which the limits of a pass have been raised, for a 16-bit accumulator.
  double sums = 1;
};

/// For an output that is rounded in `precision`, at its coarsest.
Limits limits_for(Dtype precision, const Lineage& lineage);

/// A perturbation of one ULP has about this many times the RMS error of rounding to nearest.
inline constexpr double kPerturbationPerRounding = 5;
/// The RMS error of rounding to nearest, in machine epsilons, rounded up.
inline constexpr double kOneRounding = 0.25;

/// How many times as far as the narrow runs moved it a result must be off, to be `wrong`.
inline constexpr double kNarrowWorst = 6, kNarrowRms = 3, kNarrowBias = 2;

/// A check has no power if more than this share of the elements are grossly off within their noise;
/// or more than the smaller share are so by a visible amount, and at no jump that a run found.
inline constexpr double kMostBlind = 1.0 / 16, kMostAdrift = 1.0 / 1024;

/// The most ULP by which a computed value may miss a jump, or a tie, and still land on its far
/// side.
inline constexpr double kReach = 8;

// Quantised values, in steps of their scale. See oracle/quantised.h.

/// A computed value this near to a step's edge may land on either side; and all may lean one way by
/// the smaller figure, as a bias that is rounded to an integer makes them.
inline constexpr double kStepEdge = 1.0 / 8, kStepLean = 1.0 / 32;
/// The same for a value that both sides are given: only the division by the scale rounds.
inline constexpr double kGivenStepEdge = 1.0 / 4096;
/// How many times the most that any disturbed run shows a backend may show: in its worst element,
/// its RMS error, a shift, and the elements that it alone moves.
inline constexpr double kQuantisedWorst = 2.5, kQuantisedRms = 2, kQuantisedShift = 3,
                        kQuantisedStrays = 2;
/// An error under this share of a value, or of the median value, is the rounding of floats.
inline constexpr double kFarBelowAStep = 0x1p-14;
/// An element strays if it is off by this many times the most that any other run moved it.
inline constexpr double kStrayFactor = 6;
/// So many errors or more, whose mean is over this share of their RMS, are one shift; unless a
/// run's reach the smaller share.
inline constexpr int64_t kFewestForAnEvenShift = 8;
inline constexpr double kEvenShift = 0.97, kEvenRun = 0.85;
/// An RMS error of more than this share of the result's is gross, whatever explains it.
inline constexpr double kQuantisedCeiling = 0.25;

// The reference worker applies the rest, which are sent with each perturbation.

/// A quotient's operand is not moved if it is a multiple of this: 6 // 2 is 3 on every backend.
inline constexpr double kRoundValueStep = 1.0 / 16;
/// How far a saturating function's tail may be off, in ULP of 1.
inline constexpr double kTailUlps = 0.5;
/// For an operator that a module calls only in float64, so that its eager trace does not have it.
inline constexpr Arithmetic kUnseenArithmetic{Rounding::smooth, Inner::steps};

/// A nudge off a kink is this share of the value, and at least the smaller figure. It is far below
/// what float32 resolves, and far above what float64 does.
inline constexpr double kNudgeShare = 0x1p-40, kLeastNudge = 0x1p-100;

/// To see what a 16-bit accumulator loses, sums are tried until they have this many terms in all.
inline constexpr int64_t kMostTermsTried = 1 << 17;
/// A longer sum is cut to this length, by which any 16-bit accumulator has lost all that it can.
inline constexpr int64_t kLongestSumTried = 1 << 22;
/// The largest share of a sum that counts as lost, so that the factor it is off by stays finite.
inline constexpr double kMostOfSumLost = 1 - 0x1p-14;
/// The sums' typical error is their RMS error, or the worst one's over this if that is more.
inline constexpr double kWorstSumPerTypical = 3;
/// A sum may overflow in another order if it comes within this factor of its dtype's largest value.
inline constexpr double kOverflowMargin = 4;

}  // namespace opcliff
