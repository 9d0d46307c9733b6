#pragma once

// The constants by which Differencer chooses its steps and bounds their errors. With f(k) the change of the weighted
// results after k steps:
//
//   D₁ = (f(1) − f(−1))/2    D₂ = (f(2) − f(−2))/4    J = |2(f(1) + f(−1)) − (f(2) + f(−2))/2|
//   change = (4D₁ − D₂)/3    error = kTruncationFactor·|D₁ − D₂| + kJumpFactor·J + noise
namespace opvet::steps {

// The first step, as a share of an entry's size. It is near the cube root of the unit roundoff, where truncation and
// noise are equal.
inline constexpr double kFirstInFloat64 = 0x1p-17;
inline constexpr double kFirstInFloat32 = 0x1p-8;
// Each round divides the step by this, and so its truncation by the square.
inline constexpr double kShortening = 8;
// The rounds end after 11 of them, or before a step spans fewer than this many roundings of its entry.
inline constexpr double kLeastScale = 0x1p-33;
inline constexpr double kLeastRoundingsInStep = 64;

// Any factor over 7/3 also covers the whole change where the function jumps, as a gradient does at a kink.
inline constexpr double kTruncationFactor = 2.5;
// J is the jump in slope at a kink. Each one-sided slope is J/2 from the central one, and both must pass.
inline constexpr double kJumpFactor = 0.55;
// Where the oracle has compared every entry, differences only vouch for its rule. They may then be off by this share,
// and need not extrapolate.
inline constexpr double kTruncationBesideOracle = 0x1p-20;

// A jump is a kink if it stands clear of the noise, and is more than the curvature of a smooth function gives.
inline constexpr double kNoisesInKink = 16;
inline constexpr double kLeastShareOfKink = 1e-3;
// Truncation falls with the step, and a kink's stays. If it more than doubles, the longer step leapt over something.
inline constexpr double kMostGrowthOfTruncation = 2;
// Without an oracle, a kink is judged while it is three rounds above the noise, but only after four rounds have shown
// that it is no sharp bend.
inline constexpr double kKinkAboveNoise = kShortening * kShortening * kShortening;
inline constexpr double kScaleOfSureKink = 0x1p-12;

// An error bound is clear of a quantity that is this many times larger.
inline constexpr double kClearMargin = 4;
// Common functions have no feature as narrow as this, so such a step is local even where the slope is too small to
// tell.
inline constexpr double kSurelyLocalStep = 0x1p-11;

// Central differences at shorter steps are tried where the gap is this many times its allowed error, for three rounds.
inline constexpr double kExcessForShorterSteps = 16;
inline constexpr double kScaleBeyondShorterSteps = 0x1p-12;
// They go on while the square law predicts the gap to this share.
inline constexpr double kSquareLawTolerance = 0.125;

// A step for inputs of size 1 is tried too where it is this much longer, and the slope has fewer than four digits.
inline constexpr double kLeastGainOfUnitScale = 64;
inline constexpr double kResolvedShare = 1e-4;

// So many doubtful differences are taken twice. They may differ by this many times their error, which is far more than
// another order of atomic additions makes.
inline constexpr long kMostRepeatedClaims = 4;
inline constexpr double kErrorsInRepeat = 16;

// A wide run has the tested run's signs of vectors if its results agree to this share of their scale. Another sign
// changes them by about the whole scale.
inline constexpr double kShareOfSameSigns = 1.0 / 1024;

}  // namespace opvet::steps
