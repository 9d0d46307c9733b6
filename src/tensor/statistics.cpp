#include "tensor/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace opvet {

bool has_non_finite(const Tensor& tensor) {
  return tensor && tensor.any_run([](std::span<const double> values, Index /*first*/) {
    return std::ranges::any_of(values, [](double entry) { return !std::isfinite(entry); });
  });
}

double root_mean_square(const Tensor& tensor) {
  long double squares = 0;
  Index count = 0;
  tensor.any_run([&](std::span<const double> values, Index /*first*/) {
    for (const double value : values) {
      if (!std::isfinite(value)) continue;
      squares += static_cast<long double>(value) * value;
      ++count;
    }
    return false;
  });
  return count == 0 ? 0 : static_cast<double>(std::sqrt(squares / count));
}

}  // namespace opvet
