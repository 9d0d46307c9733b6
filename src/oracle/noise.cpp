#include "oracle/noise.hpp"

#include <algorithm>
#include <array>

namespace opvet {

const double* stored_noise(Noise& noise) {
  constexpr std::size_t kStarts = 4096;
  static const auto table = [] {
    std::array<double, kStarts + kMostStoredNoise> values{};
    std::ranges::generate(values, Noise(0));
    return values;
  }();
  return &table[(std::bit_cast<std::uint64_t>(noise()) >> 20) % kStarts];
}

}  // namespace opvet
