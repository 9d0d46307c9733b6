#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "tensor/dtype.hpp"

namespace opvet {

// The conversions of a float of 8 bits or fewer, by tables that its traits give.
class Minifloat {
 public:
  static const Minifloat& of(DType dtype);
  explicit Minifloat(DType dtype);

  double value_of(std::uint8_t code) const { return values_[code]; }
  // The nearest. Beyond the range it is an infinity, or else NaN, or else the largest value.
  std::uint8_t code_of(double value) const;

 private:
  DType dtype_;
  int sign_bit_;  // 0 where there is none
  int nan_code_;
  // Of the codes without a sign. The last is the first beyond the range, with the value that it would have within it.
  std::vector<double> magnitudes_;
  std::array<double, 256> values_{};
};

}  // namespace opvet
