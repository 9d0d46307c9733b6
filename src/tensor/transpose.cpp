#include "tensor/transpose.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace opvet {
namespace {

// So many rows of the result are written at once. They stay in the first cache, even a power of two apart.
constexpr Index kColumnsAtOnce = 8;
// A band of so many rows fills whole lines of the result.
constexpr Index kRowsOfBand = 64;

// With a constant size, each copy is one instruction.
template <class Size>
void transpose_one(const std::byte* __restrict from, std::byte* __restrict to, Index rows, Index columns, Size size) {
  const auto move = [=](Index row, Index column) {
    std::memcpy(to + (column * rows + row) * size, from + (row * columns + column) * size, size);
  };
  for (Index band = 0; band < rows; band += kRowsOfBand) {
    const Index end = std::min(rows, band + kRowsOfBand);
    Index first = 0;
    for (; first + kColumnsAtOnce <= columns; first += kColumnsAtOnce) {
      for (Index row = band; row < end; ++row) {
        for (Index column = first; column < first + kColumnsAtOnce; ++column) move(row, column);
      }
    }
    for (; first < columns; ++first) {
      for (Index row = band; row < end; ++row) move(row, first);
    }
  }
}

template <std::size_t kSize>
using Bytes = std::integral_constant<std::size_t, kSize>;

}  // namespace

void transpose_entries(std::span<const std::byte> from, std::span<std::byte> to, Index rows, Index columns,
                       std::size_t size) {
  const auto transpose_all = [&](auto known_size) {
    for (std::size_t at = 0; at < from.size(); at += rows * columns * size)
      transpose_one(&from[at], &to[at], rows, columns, known_size);
  };
  if (size == 1) return transpose_all(Bytes<1>());
  if (size == 2) return transpose_all(Bytes<2>());
  if (size == 4) return transpose_all(Bytes<4>());
  if (size == 8) return transpose_all(Bytes<8>());
  transpose_all(size);
}

Tensor transposed_matrix(const Tensor& matrix) {
  const Index rows = matrix.shape().at(0);
  const Index columns = matrix.shape().at(1);
  Tensor result(matrix.dtype(), {columns, rows});
  transpose_entries(matrix.bytes(), result.bytes(), rows, columns, size_of(matrix.dtype()));
  return result;
}

}  // namespace opvet
