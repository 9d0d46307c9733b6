#include "support/matrix.hpp"

#include "base/vectorize.hpp"

namespace opvet {
namespace {

constexpr std::size_t kRowLanes = 8;
using RowLanes = std::array<double, kRowLanes>;

}  // namespace

OPVET_VECTORIZED double dot_by_lanes(const double* a, const double* b, std::size_t count) {
  RowLanes sums{};
  std::size_t i = 0;
  for (; i + kRowLanes <= count; i += kRowLanes) {
    for (std::size_t lane = 0; lane < kRowLanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  const double sum = ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
  return std::inner_product(a + i, a + count, b + i, sum);
}

OPVET_VECTORIZED void rotate_by_lanes(double* __restrict a, double* __restrict b, std::size_t count, double cosine,
                                      double sine) {
  std::size_t i = 0;
  for (; i + kRowLanes <= count; i += kRowLanes) {
    for (std::size_t lane = 0; lane < kRowLanes; ++lane) rotate_pair(a[i + lane], b[i + lane], cosine, sine);
  }
  for (; i < count; ++i) rotate_pair(a[i], b[i], cosine, sine);
}

}  // namespace opvet
