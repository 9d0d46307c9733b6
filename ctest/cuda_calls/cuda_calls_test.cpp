// The cuda device's calls of cuBLAS and cuSOLVER, run on the host, must give what the cpu device's calls give.
// This checks their sizes, strides, slices and fallbacks. It cannot check the libraries themselves.

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "backend/cpu_plugin.hpp"
#include "backend/lapack.hpp"

namespace opvet::kernels::on_cuda {
using lapack::Factor;
using lapack::Infos;
}  // namespace opvet::kernels::on_cuda

#define lapack on_cuda
#include "backend/cuda/lapack.cu"
#undef lapack

namespace opvet::kernels {
namespace {

using Values = std::vector<double>;

struct Sizes {
  Index batch;
  int m;
  int n;
};

// m ≥ n.
class CudaCalls : public testing::TestWithParam<Sizes> {
 protected:
  CudaCalls() { cpu_plugin()->open(0); }

  // Their diagonals dominate, so that square ones are invertible and positive definite.
  Values matrices(int rows, int columns) {
    Values values(batch * rows * columns);
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = std::uniform_real_distribution(-1.0, 1.0)(random) + (i % rows == i / rows % columns ? rows + 1 : 0);
    }
    return values;
  }

  static bool agree(const Values& a, const Values& b) {
    return std::ranges::equal(a, b, [](double x, double y) { return std::fabs(x - y) < 1e-10; });
  }

  const Index batch = GetParam().batch;
  const int m = GetParam().m;
  const int n = GetParam().n;
  std::mt19937 random{1};
  KernelScope scope;
};

TEST_P(CudaCalls, Multiply) {
  const int k = m + 1;
  const Values a = matrices(m, k);
  const Values b = matrices(k, n);
  for (const bool transposed : {false, true}) {
    const lapack::Factor<double> left{a.data(), transposed ? 0 : m * k, transposed};
    const lapack::Factor<double> right{b.data(), transposed ? k * n : 0, !transposed};
    Values expected(batch * m * n);
    Values actual = expected;
    lapack::gemm(batch, m, n, k, left, right, expected.data());
    on_cuda::gemm(batch, m, n, k, left, right, actual.data());
    EXPECT_TRUE(agree(actual, expected));
  }
}

TEST_P(CudaCalls, SolveTriangles) {
  const Values a = matrices(n, n);
  for (const bool lower : {false, true}) {
    const lapack::Factor<double> triangle{a.data(), lower ? n * n : 0, !lower};
    Values expected = matrices(m, n);
    Values actual = expected;
    lapack::trsm(batch, m, n, triangle, lower, expected.data());
    on_cuda::trsm(batch, m, n, triangle, lower, actual.data());
    EXPECT_TRUE(agree(actual, expected));
  }
}

TEST_P(CudaCalls, FactorByCholesky) {
  Values expected = matrices(n, n);
  expected.back() = -1;
  Values actual = expected;
  const lapack::Infos infos = on_cuda::potrf(batch, n, actual.data());
  EXPECT_TRUE(infos == lapack::potrf(batch, n, expected.data()));
  EXPECT_EQ(infos.back(), n);
  EXPECT_TRUE(agree(actual, expected));
}

TEST_P(CudaCalls, SolveByElimination) {
  const auto solve = [&](auto getrf, auto getrs, Values a, Values b) {
    std::reverse(a.end() - n * n, a.end() - n * (n - 1));  // the last matrix needs other pivots than the rest
    std::vector<int> pivots(batch * n);
    EXPECT_TRUE(getrf(batch, n, a.data(), pivots.data()) == lapack::Infos(batch, 0));
    getrs(batch, n, m, a.data(), pivots.data(), b.data());
    return b;
  };
  const Values a = matrices(n, n);
  const Values b = matrices(n, m);
  EXPECT_TRUE(agree(solve(on_cuda::getrf, on_cuda::getrs, a, b), solve(lapack::getrf, lapack::getrs, a, b)));
}

TEST_P(CudaCalls, FactorByReflections) {
  const auto factor = [&](auto geqrf, auto orgqr, Values a) {
    Values tau(batch * n);
    geqrf(batch, m, n, a.data(), tau.data());
    orgqr(batch, m, n, a.data(), tau.data());
    return a;
  };
  const Values a = matrices(m, n);
  EXPECT_TRUE(agree(factor(on_cuda::geqrf, on_cuda::orgqr, a), factor(lapack::geqrf, lapack::orgqr, a)));
}

TEST_P(CudaCalls, FindEigenvectors) {
  const auto decompose = [&](auto syev, Values a) {
    a.resize(batch * n * (n + 1));
    EXPECT_TRUE(syev(batch, n, a.data(), a.data() + batch * n * n) == lapack::Infos(batch, 0));
    return a;
  };
  const Values a = matrices(n, n);
  EXPECT_TRUE(agree(decompose(on_cuda::syev, a), decompose(lapack::syev, a)));
}

TEST_P(CudaCalls, FindSingularVectors) {
  const auto decompose = [&](auto gesvd, Values a, bool full) {
    Values results(batch * (n + n * n + m * (full ? m : n)));
    double* vt = results.data() + batch * n;
    EXPECT_TRUE(gesvd(batch, m, n, full, a.data(), vt + batch * n * n, results.data(), vt) == lapack::Infos(batch, 0));
    return results;
  };
  const Values a = matrices(m, n);
  for (const bool full : {false, true}) {
    EXPECT_TRUE(agree(decompose(on_cuda::gesvd, a, full), decompose(lapack::gesvd, a, full)));
  }
}

INSTANTIATE_TEST_SUITE_P(SmallLargeAndMany, CudaCalls,
                         testing::Values(Sizes{3, 5, 3}, Sizes{2, 35, 33}, Sizes{65537, 3, 2}));

}  // namespace
}  // namespace opvet::kernels
