#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace opvet {

// FNV-1a with a final mix: the same on every machine and in every release.
std::uint64_t stable_hash(std::string_view text, std::uint64_t seed = 0);

// A stream of Philox numbers, named by a seed and a path of labels.
class Random {
 public:
  explicit Random(std::uint64_t seed) : key_{seed, 0} {}
  // An independent stream, which does not depend on what was drawn from this one.
  Random fork(std::string_view label) const;
  Random fork(std::uint64_t number) const;

  // This stream as it will be after so many more calls of `bits`.
  Random after(std::uint64_t draws) const;

  std::uint64_t bits() {
    if (used_ == block_.size()) refill();
    return block_[used_++];
  }
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }  // in [0, 1)
  std::int64_t integer(std::int64_t low, std::int64_t high);                // both ends included
  // ±uniform(0.5, 1.5): signed, and never so small that it hides an entry.
  double away_from_zero() {
    const double centred = 2 * uniform() - 1;
    return centred + __builtin_copysign(0.5, centred);
  }

 private:
  void refill();

  std::array<std::uint64_t, 2> key_;
  std::uint64_t counter_ = 0;
  std::array<std::uint64_t, 4> block_{};
  std::size_t used_ = block_.size();
};

}  // namespace opvet
