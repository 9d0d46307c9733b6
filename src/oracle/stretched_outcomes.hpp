#pragma once

namespace opvet {

// Where open roundings feed further ones, some outcomes are too rare to be drawn. So in the outcomes from this number
// on, each such rounding errs by a multiple of what it may, and the results reach as far as the rare ones.
inline constexpr int kFirstStretchedOutcome = 1 << 16;
// The draws span about ±2σ, and this reaches 6σ. It is odd, so that whole numbers stay whole.
inline constexpr double kStretchOfOutcomes = 3;

}  // namespace opvet
