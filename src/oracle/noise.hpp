#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace opvet {

// ξ = ±uniform(0.5, 1.5), by SplitMix64: samples need a great many, and no other machine needs to repeat them.
class Noise {
 public:
  explicit Noise(std::uint64_t seed) : state_(seed) {}

  double operator()() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    const double centred = static_cast<double>(static_cast<std::int64_t>(bits)) * 0x1p-63;
    return centred + __builtin_copysign(0.5, centred);
  }

 private:
  std::uint64_t state_;
};

// kMostStoredNoise values of ξ from a table, at a place that `noise` picks. That is several times faster.
inline constexpr std::size_t kMostStoredNoise = 1024;
const double* stored_noise(Noise& noise);

// The same ξ for equal values and salts.
inline double noise_of_value(double value, std::uint64_t salt) {
  return Noise(std::bit_cast<std::uint64_t>(value) ^ salt)();
}

}  // namespace opvet
