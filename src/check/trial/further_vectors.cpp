#include "check/trial/further_vectors.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>

namespace opvet {
namespace {

using Column = std::vector<std::complex<double>>;

// A column that keeps less of its length beside the earlier ones has no direction of its own.
constexpr double kLeastShareOfOwnDirection = 1e-6;

double length_of(const Column& column) {
  const auto add_square = [](double sum, std::complex<double> entry) { return sum + std::norm(entry); };
  return std::sqrt(std::accumulate(column.begin(), column.end(), 0.0, add_square));
}

// Makes it orthonormal to the others. False if too little of it is left.
bool orthonormalise(Column& column, const std::vector<const Column*>& others) {
  const double before = length_of(column);
  for (int pass = 0; pass < 2; ++pass) {  // the second takes out what the first has rounded
    for (const Column* other : others) {
      std::complex<double> along;
      for (std::size_t i = 0; i < column.size(); ++i) along += std::conj((*other)[i]) * column[i];
      for (std::size_t i = 0; i < column.size(); ++i) column[i] -= along * (*other)[i];
    }
  }
  const double length = length_of(column);
  for (std::complex<double>& entry : column) entry /= length;
  return length > kLeastShareOfOwnDirection * before;
}

// The longest columns come first. Those that no result shows are made up of axes.
void make_unitary(std::span<double> pairs, std::size_t size) {
  std::vector<Column> columns(size, Column(size));
  for (std::size_t i = 0; i < size * size; ++i) {
    if (std::isfinite(pairs[2 * i] + pairs[2 * i + 1])) columns[i % size][i / size] = {pairs[2 * i], pairs[2 * i + 1]};
  }
  std::vector<std::pair<double, Column*>> longest;
  longest.reserve(size);
  for (Column& column : columns) longest.emplace_back(-length_of(column), &column);
  std::ranges::sort(longest);
  std::vector<const Column*> done;
  std::size_t axis = 0;
  for (const auto& [length, column] : longest) {
    while (!orthonormalise(*column, done)) {
      column->assign(size, 0);
      column->at(axis++) = 1;
    }
    done.push_back(column);
  }
  for (std::size_t i = 0; i < size * size; ++i) {
    pairs[2 * i] = columns[i % size][i / size].real();
    pairs[2 * i + 1] = columns[i % size][i / size].imag();
  }
}

}  // namespace

// The slopes are the kernel's vectors in the basis of the definition's. A wrong kernel's are not unitary.
Tensor nearest_unitaries(FreeValues& fit, const Tensor& identities) {
  const auto size = static_cast<std::size_t>(identities.shape().end()[-2]);
  Tensor guess = fit.slopes_of_agreement({identities}).clone();
  const std::span pairs = guess.entries<double>();
  for (std::size_t at = 0; at < pairs.size(); at += 2 * size * size)
    make_unitary(pairs.subspan(at, 2 * size * size), size);
  return norm_of(fit.misses({guess})) < norm_of(fit.misses({identities})) ? guess : identities;
}

}  // namespace opvet
