#include "tensor/transpose.hpp"

#include <algorithm>

namespace opvet {
namespace {

// So many rows of the result are written at once. They stay in the first cache, even a power of two apart.
constexpr Index kColumnsAtOnce = 8;
// A band of so many rows fills whole lines of the result.
constexpr Index kRowsOfBand = 64;

template <class Bits>
void transpose_bits(const Bits* __restrict from, Bits* __restrict to, Index rows, Index columns) {
  for (Index band = 0; band < rows; band += kRowsOfBand) {
    const Index end = std::min(rows, band + kRowsOfBand);
    Index first = 0;
    for (; first + kColumnsAtOnce <= columns; first += kColumnsAtOnce) {
      for (Index row = band; row < end; ++row) {
        for (Index column = first; column < first + kColumnsAtOnce; ++column)
          to[column * rows + row] = from[row * columns + column];
      }
    }
    for (; first < columns; ++first) {
      for (Index row = band; row < end; ++row) to[first * rows + row] = from[row * columns + first];
    }
  }
}

}  // namespace

Tensor transposed_matrix(const Tensor& matrix) {
  const Index rows = matrix.shape().at(0);
  const Index columns = matrix.shape().at(1);
  Tensor result(matrix.dtype(), {columns, rows});
  const auto move = [&]<class Bits>(Bits /*kind*/) {
    if (sizeof(Bits) == size_of(matrix.dtype()))
      transpose_bits(matrix.entries<Bits>().data(), result.entries<Bits>().data(), rows, columns);
  };
  move(std::uint8_t());
  move(std::uint16_t());
  move(std::uint32_t());
  move(std::uint64_t());
  return result;
}

}  // namespace opvet
