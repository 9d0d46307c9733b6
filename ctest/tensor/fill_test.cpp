#include "tensor/fill.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/portable_math.hpp"

namespace opvet {
namespace {

Tensor drawn(const Fill& fill, const Shape& shape, DType dtype = DType::float64, Layout layout = Layout::contiguous) {
  return generate(fill, {dtype, shape}, layout, Random(7).fork("x"));
}

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// By one-sided Jacobi rotations, descending.
std::vector<double> singular_values(std::span<const double> matrix, Index rows, Index columns) {
  std::vector<std::vector<double>> vectors(std::min(rows, columns));
  for (Index i = 0; i < rows * columns; ++i) vectors[rows < columns ? i / columns : i % columns].push_back(matrix[i]);
  for (int sweep = 0; sweep < 20; ++sweep) {
    for (auto a = vectors.begin(); a != vectors.end(); ++a) {
      for (auto b = a + 1; b != vectors.end(); ++b) {
        const double angle = std::atan2(2 * dot(*a, *b), dot(*a, *a) - dot(*b, *b)) / 2;
        for (std::size_t i = 0; i < a->size(); ++i) {
          const double turned = std::cos(angle) * (*a)[i] + std::sin(angle) * (*b)[i];
          (*b)[i] = std::cos(angle) * (*b)[i] - std::sin(angle) * (*a)[i];
          (*a)[i] = turned;
        }
      }
    }
  }
  std::vector<double> values(vectors.size());
  std::ranges::transform(vectors, values.begin(), [](const auto& vector) { return std::sqrt(dot(vector, vector)); });
  std::ranges::sort(values, std::greater());
  return values;
}

bool is_positive_definite(std::vector<double> a, Index n) {
  for (Index k = 0; k < n; ++k) {
    if (!(a[k * n + k] > 0)) return false;
    for (Index i = k + 1; i < n; ++i) {
      for (Index j = k + 1; j < n; ++j) a[i * n + j] -= a[i * n + k] * a[k * n + j] / a[k * n + k];
    }
  }
  return true;
}

// Zero exactly outside the structure's triangle, and symmetric where it says so.
void expect_structure(std::span<const double> a, Index columns, Structure structure) {
  for (Index place = 0; place < std::ssize(a); ++place) {
    const Index i = place / columns;
    const Index j = place % columns;
    EXPECT_EQ(a[place] == 0, (structure == Structure::lower && j > i) || (structure == Structure::upper && j < i));
    if (structure >= Structure::symmetric) {
      EXPECT_EQ(a[place], a[j * columns + i]);
    }
  }
}

// A stored reference may leave out its inputs, so these bits may never change.
TEST(Fill, GivesTheSameBitsEverywhere) {
  const std::vector<std::pair<Fill, std::uint64_t>> pinned{
      {{Distribution::uniform, -2, 3}, 0x8f9da7a763ed0e3f},
      {{Distribution::normal, 1, 2}, 0xcc437104497a43f3},
      {{Distribution::integers, -5, 9}, 0x9989255dedfdc198},
      {{.condition = 1e3}, 0xc5ae9f88ea9a114c},
      {{.structure = Structure::lower, .condition = 10}, 0xfa25de05a500f8eb},
      {{.structure = Structure::upper}, 0x5f324bca82dd699a},
      {{.structure = Structure::symmetric, .condition = 7}, 0x93a991abff10f14d},
      {{.structure = Structure::spd}, 0x6eedb9b4ef504cf5}};
  for (const auto& [fill, expected] : pinned) {
    std::uint64_t hash = 0;
    for (const DType dtype : kFloatDTypes) {
      const Tensor tensor = drawn(fill, {3, 31, 31}, dtype);
      hash = stable_hash({reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()}, hash);
    }
    EXPECT_EQ(hash, expected) << std::hex << "0x" << hash;
  }
}

TEST(Fill, PortableFunctionsAgreeWithLibm) {
  Random random(1);
  for (int trial = 0; trial < 10'000; ++trial) {
    const double x = (2 * random.uniform() - 1) * (trial % 2 == 0 ? 700 : 1);
    EXPECT_NEAR(portable_exp(x) / std::exp(x), 1, 1e-15);
    EXPECT_NEAR(portable_log(std::exp(x)) / std::log(std::exp(x)), 1, 1e-15);
  }
}

TEST(Fill, UniformStaysInsideItsRangeAfterRounding) {
  const std::vector<std::pair<double, double>> ranges{{0.1, 0.11}, {-0.999, -0.98}, {1e-9, 1e-6}, {-1.7e308, 1.7e308}};
  for (const DType dtype : kFloatDTypes) {
    for (const auto& [low, high] : ranges) {
      const std::vector<double> values = drawn({Distribution::uniform, low, high}, {3000}, dtype).values();
      const auto [least, most] = std::ranges::minmax(values);
      EXPECT_TRUE(low <= least && least < most && most <= high) << name_of(dtype) << ' ' << low;
    }
  }
  EXPECT_EQ(drawn({Distribution::uniform, 0.1, 0.1}, {}, DType::float32).values()[0], 0.1F);
}

TEST(Fill, DistributionsHaveTheirMoments) {
  const auto moment = [](const std::vector<double>& values, double mean, int order) {
    double sum = 0;
    for (const double value : values) sum += std::pow(value - mean, order);
    return sum / static_cast<double>(values.size());
  };
  const std::vector<double> normal = drawn({Distribution::normal, 3, 2}, {100'001}).values();
  EXPECT_NEAR(moment(normal, 3, 1), 0, 0.03);
  EXPECT_NEAR(moment(normal, 3, 2), 4, 0.08);
  EXPECT_NEAR(moment(normal, 3, 4), 48, 2);
  EXPECT_NEAR(moment(drawn({Distribution::uniform, 2, 8}, {100'000}).values(), 5, 2), 3, 0.04);
}

TEST(Fill, IntegersIncludeBothEnds) {
  const auto distinct = [](const Tensor& tensor) {
    const std::vector<double> values = tensor.values();
    return std::set(values.begin(), values.end());
  };
  EXPECT_EQ(distinct(drawn({Distribution::integers, -1, 1}, {99}, DType::float16)), std::set({-1., 0., 1.}));
  EXPECT_EQ(distinct(drawn({Distribution::uniform, 0.5, 3.5}, {99}, DType::int32)), std::set({1., 2., 3.}));
  EXPECT_EQ(distinct(drawn({}, {99}, DType::boolean)), std::set({0., 1.}));
}

TEST(Fill, ConditionIsExactInEveryStructure) {
  Random random(2);
  for (int trial = 0; trial < 60; ++trial) {
    const auto structure = static_cast<Structure>(trial % 5);
    const Index rows = random.integer(2, 9);
    const Index columns = structure >= Structure::symmetric ? rows : random.integer(2, 9);
    const double condition = std::pow(10.0, random.integer(1, 6));
    const Fill fill{Distribution::constant, -8, 0, structure, condition};
    const std::vector<double> both =
        generate(fill, {DType::float64, {2, rows, columns}}, {}, random.fork(trial)).values();
    std::set<double> norms;
    for (const auto matrix : {std::span(both).first(rows * columns), std::span(both).last(rows * columns)}) {
      const std::vector<double> values = singular_values(matrix, rows, columns);
      EXPECT_NEAR(values.front() / values.back() / condition, 1, 1e-8) << trial;
      EXPECT_NEAR(values.front(), 6, 2);
      expect_structure(matrix, columns, structure);
      norms.insert(std::round(values.front() * 1e9));
    }
    EXPECT_EQ(norms.size(), 2);
  }
}

TEST(Fill, StructuresSurviveRounding) {
  for (const DType dtype : kFloatDTypes) {
    for (const Structure structure : {Structure::lower, Structure::upper, Structure::symmetric, Structure::spd}) {
      const std::vector<double> values = drawn({Distribution::uniform, 1, 2, structure}, {40, 40}, dtype).values();
      expect_structure(values, 40, structure);
      if (structure >= Structure::symmetric) {
        EXPECT_EQ(is_positive_definite(values, 40), structure == Structure::spd);
      }
    }
  }
}

TEST(Fill, ShapesThatCannotHaveTheStructureAreRefused) {
  EXPECT_THROW(drawn({.structure = Structure::spd}, {2, 3}), InputError);
  EXPECT_THROW(drawn({.condition = 2}, {3}), InputError);
  EXPECT_EQ(drawn({.structure = Structure::spd}, {2, 0, 0}).count(), 0);
}

TEST(Fill, OnlyBroadcastChangesTheValues) {
  const Tensor plain = drawn({}, {3, 2});
  const Tensor strided = drawn({}, {3, 2}, DType::float64, Layout::strided);
  EXPECT_TRUE(strided.same_bits(plain));
  EXPECT_EQ(strided.layout(), Layout::strided);
  const std::vector<double> v = plain.values();
  EXPECT_EQ(lay_out(plain, Layout::broadcast).values(), std::vector({v[0], v[1], v[0], v[1], v[0], v[1]}));
  EXPECT_EQ(plain.values(), v);
}

}  // namespace
}  // namespace opvet
