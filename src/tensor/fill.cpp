#include "tensor/fill.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/error.hpp"
#include "base/portable_math.hpp"
#include "base/thread_pool.hpp"
#include "tensor/conditioned.hpp"
#include "tensor/convert.hpp"

namespace opvet {
namespace {

// Far from what any dtype's rounding makes indefinite, and far enough from 1 to keep eigenvalues apart.
constexpr double kDefaultSpdCondition = 10;

// Moves in the values that rounding would take out of [low, high], unless the dtype has no value there.
void keep_inside(std::span<double> values, DType dtype, double low, double high) {
  const double least = round_up_to(dtype, low);
  const double most = -round_up_to(dtype, -high);
  if (least > most) return;
  for (double& value : values) value = value < least ? least : value > most ? most : value;
}

void draw_uniform(std::span<double> values, double low, double high, Random& random) {
  for (double& value : values) {
    const double u = random.uniform();
    value = (1 - u) * low + u * high;  // high − low may overflow
  }
}

void draw_integers(std::span<double> values, DType dtype, double low, double high, Random& random) {
  const double most = std::min(largest_finite(dtype), 0x1p53);
  const double least = std::max(lowest_finite(dtype), -most - 1);
  const auto first = static_cast<Index>(std::clamp(std::ceil(low), least, most));
  const auto last = std::max(first, static_cast<Index>(std::clamp(std::floor(high), least, most)));
  for (double& value : values) value = static_cast<double>(random.integer(first, last));
}

// Threads share the work in blocks of so many draws.
constexpr Index kDrawsPerBlock = 1 << 16;
constexpr Index kDrawsPerRun = 2048;

// For values that take one draw each, so that any part of the stream is known in advance.
Tensor drawn_in_blocks(const TensorType& type, const Random& random,
                       const std::function<void(std::span<double>, Random&)>& draw) {
  Tensor tensor(type.dtype, type.shape);
  const auto draw_block = [&](std::size_t block) {
    const Index first = static_cast<Index>(block) * kDrawsPerBlock;
    const Index end = std::min(first + kDrawsPerBlock, tensor.count());
    Random own = random.after(first);
    std::array<double, kDrawsPerRun> buffer;
    for (Index start = first; start < end; start += kDrawsPerRun) {
      const std::span run(buffer.data(), std::min(kDrawsPerRun, end - start));
      draw(run, own);
      narrow(run, type.dtype, tensor.bytes().data() + start * size_of(type.dtype));
    }
  };
  const std::size_t blocks = (tensor.count() + kDrawsPerBlock - 1) / kDrawsPerBlock;
  parallel_for(blocks, blocks, draw_block);
  return tensor;
}

// Marsaglia's polar method, which needs no sine. Each two draws give two values, or none.
Tensor normal_values(const Fill& fill, DType dtype, Random random, Index draws) {
  std::vector<double> values(draws);
  std::size_t count = 0;
  for (Index drawn = 0; drawn < draws; drawn += 2) {
    const double x = values[count] = 2 * random.uniform() - 1;
    const double y = values[count + 1] = 2 * random.uniform() - 1;
    const double square = x * x + y * y;
    count += square >= 1 || square == 0 ? 0 : 2;
  }
  values.resize(count);
  for (std::size_t i = 0; i < count; i += 2) {
    const double square = values[i] * values[i] + values[i + 1] * values[i + 1];
    const double factor = std::sqrt(-2 * portable_log(square) / square);
    for (const std::size_t at : {i, i + 1}) values[at] = fill.first + fill.second * (values[at] * factor);
  }
  if (is_integral(dtype)) std::ranges::transform(values, values.begin(), [](double x) { return std::round(x); });
  if (is_minifloat(dtype)) keep_inside(values, dtype, lowest_finite(dtype), largest_finite(dtype));
  return Tensor::from_values(dtype, {std::ssize(values)}, values);
}

// Nobody knows how many values a block of draws gives, so the blocks of a round are drawn at once and then joined.
Tensor draw_normal(const Fill& fill, const TensorType& type, const Random& random) {
  constexpr Index kMostBlocksOfRound = 256;
  Tensor tensor(type.dtype, type.shape);
  std::span<std::byte> left = tensor.bytes();
  for (Index drawn = 0; !left.empty();) {
    // π/4 of the draws are kept.
    const Index wanted = 2 * (std::ssize(left) / static_cast<Index>(size_of(type.dtype)) * 2 / 3 + 2);
    const Index draws = std::min(wanted, kDrawsPerBlock);
    Tensors blocks(std::min(wanted / draws, kMostBlocksOfRound));
    parallel_for(blocks.size(), blocks.size(), [&](std::size_t block) {
      blocks[block] = normal_values(fill, type.dtype, random.after(drawn + block * draws), draws);
    });
    drawn += std::ssize(blocks) * draws;
    for (const Tensor& block : blocks) {
      const std::size_t bytes = std::min(block.bytes().size(), left.size());
      std::copy_n(block.bytes().data(), bytes, left.data());
      left = left.subspan(bytes);
    }
  }
  return tensor;
}

Tensor draw_values(const Fill& fill, const TensorType& type, const Random& random) {
  if (fill.distribution == Distribution::normal) return draw_normal(fill, type, random);
  return drawn_in_blocks(type, random, [&](std::span<double> values, Random& own) {
    if (fill.distribution == Distribution::constant) return static_cast<void>(std::ranges::fill(values, fill.first));
    if (fill.distribution == Distribution::uniform && !is_integral(type.dtype)) {
      draw_uniform(values, fill.first, fill.second, own);
    } else {
      draw_integers(values, type.dtype, fill.first, fill.second, own);
    }
    if (!is_integral(type.dtype)) keep_inside(values, type.dtype, fill.first, fill.second);
  });
}

// The start of a shuffle of the range, of which only the places that have changed are kept.
std::vector<double> unique_integers(Index count, const Fill& fill, Random& random) {
  const auto low = static_cast<Index>(fill.first);
  const auto high = static_cast<Index>(fill.second);
  if (count > high - low + 1) throw InputError(fmt::format("{} to {} has no {} different values", low, high, count));
  std::unordered_map<Index, Index> moved;
  const auto at = [&](Index place) -> Index& { return moved.try_emplace(place, place).first->second; };
  std::vector<double> values;
  for (Index place = low; place < low + count; ++place) {
    std::swap(at(place), at(random.integer(place, high)));
    values.push_back(static_cast<double>(at(place)));
  }
  return values;
}

std::vector<double> rising_offsets(const TensorType& type, const Fill& fill, Random& random) {
  std::vector<double> values(count_of(type.shape));
  draw_integers(values, type.dtype, fill.first, fill.second, random);
  const Index length = type.shape.empty() ? 1 : type.shape.back();
  for (auto row = values.begin(); row != values.end(); row += length) {
    row[0] = fill.first;
    row[length - 1] = fill.second;
    std::sort(row, row + length);
  }
  return values;
}

// The largest finite magnitude, or 1 where that is zero.
double scale_of(std::span<const double> values) {
  double scale = 0;
  for (const double value : values) {
    if (std::isfinite(value)) scale = std::max(scale, std::fabs(value));
  }
  return scale == 0 ? 1 : scale;
}

// Zeroes a triangle, or mirrors the lower one.
void shape_triangles(std::span<double> matrix, Index rows, Index columns, Structure structure) {
  if (structure == Structure::general) return;
  for (Index i = 0; i < rows; ++i) {
    const std::span row = matrix.subspan(i * columns, columns);
    if (structure == Structure::upper) {
      std::ranges::fill(row.first(std::min(i, columns)), 0);
    } else {
      for (Index j = i + 1; j < columns; ++j) row[j] = structure == Structure::lower ? 0 : matrix[j * columns + i];
    }
  }
}

}  // namespace

double round_up_to(DType dtype, double bound) {
  bound = std::clamp(bound, -largest_finite(dtype), largest_finite(dtype));
  double rounded = round_to(dtype, bound);
  for (double step = bound - rounded; rounded < bound; step *= 2) rounded = round_to(dtype, bound + step);
  return rounded;
}

Tensor generate(const Fill& fill, const TensorType& type, Layout layout, Random random) {
  if (fill.is_unique || fill.distribution == Distribution::offsets) {
    const std::vector<double> values =
        fill.is_unique ? unique_integers(count_of(type.shape), fill, random) : rising_offsets(type, fill, random);
    return lay_out(Tensor::from_values(type.dtype, type.shape, values), layout);
  }
  return lay_out(impose_structure(draw_values(fill, type, random), fill.structure, fill.condition, random), layout);
}

Tensor away_from_zero(const TensorType& type, const Random& random) {
  return drawn_in_blocks(type, random, [](std::span<double> values, Random& own) {
    for (double& value : values) value = own.away_from_zero();
  });
}

Tensor impose_structure(const Tensor& values, Structure structure, std::optional<double> condition, Random random) {
  if ((structure == Structure::general && !condition) || values.count() == 0) return values;
  const Shape& shape = values.shape();
  const bool square = structure == Structure::symmetric || structure == Structure::spd;
  if (shape.size() < 2 || (square && shape.back() != shape.end()[-2])) {
    throw InputError(fmt::format("shape {} holds no {}matrices", to_text(shape), square ? "square " : ""));
  }
  if (structure == Structure::spd && !condition) condition = kDefaultSpdCondition;
  const Index rows = shape.end()[-2];
  const Index columns = shape.back();
  std::vector<double> entries = values.values();
  const double scale = scale_of(entries);
  for (Index start = 0; start < values.count(); start += rows * columns) {
    const std::span matrix = std::span(entries).subspan(start, rows * columns);
    if (condition) {
      Random own = random.fork(start);
      // A norm for each matrix, so that a kernel that mixes up a batch does not get equal singular values.
      const double norm = scale * (1 - own.uniform() / 2);
      draw_conditioned(matrix, rows, columns, structure, *condition, own);
      for (double& entry : matrix) entry *= norm;
    }
    shape_triangles(matrix, rows, columns, structure);
  }
  return Tensor::from_values(values.dtype(), shape, entries).with_layout(values.layout());
}

Tensor lay_out(const Tensor& values, Layout layout) {
  if (layout != Layout::broadcast || values.shape().empty() || values.count() == 0) return values.with_layout(layout);
  Tensor repeated = values.clone();
  const std::span bytes = repeated.bytes();
  const std::size_t slice = bytes.size() / values.shape()[0];
  for (std::size_t start = slice; start < bytes.size(); start += slice) {
    std::ranges::copy(bytes.first(slice), bytes.subspan(start).begin());
  }
  return repeated.with_layout(layout);
}

}  // namespace opvet
