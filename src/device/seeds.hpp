#pragma once

namespace opvet {

// For Device::reseed. A call then runs as under seed 0, and is `unsupported` if it has drawn a random number from its
// framework. The Python worker knows it by its value.
inline constexpr int kSeedThatForbidsDraws = -1;

}  // namespace opvet
