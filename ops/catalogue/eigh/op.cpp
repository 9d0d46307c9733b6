#include "support/formulas.hpp"
#include "support/linalg.hpp"
#include "support/spectrum.hpp"

namespace opvet {
namespace {

// Vectors are rows.
template <class Real>
struct Eigenpairs {
  std::vector<Real> values;
  Matrix<Real> vectors;
};

// Jacobi's method, on the symmetric part of x.
template <class Real>
Eigenpairs<Real> diagonalize(const Matrix<Real>& x) {
  constexpr int kMostSweeps = 60;
  const Index n = x.rows;
  Matrix<Real> a = x.transposed();
  for (std::size_t i = 0; i < a.entries.size(); ++i) a.entries[i] = (a.entries[i] + x.entries[i]) / 2;
  Matrix<Real> turns = Matrix<Real>::identity(n, n);
  const Real negligible = std::numeric_limits<Real>::epsilon() * std::sqrt(dot(a.entries, a.entries)) / (16 * n + 1);
  bool has_turned = true;
  for (int sweep = 0; sweep < kMostSweeps && has_turned; ++sweep) {
    has_turned = false;
    for (Index i = 0; i < n; ++i) {
      for (Index j = i + 1; j < n; ++j) {
        if (std::fabs(a(i, j)) <= negligible) continue;
        const Real tangent = jacobi_tangent(a(i, i), a(j, j), a(i, j));
        const Real first = a(i, i) - tangent * a(i, j);
        const Real second = a(j, j) + tangent * a(i, j);
        rotate(a.row(i), a.row(j), tangent);
        rotate(turns.row(i), turns.row(j), tangent);
        std::tie(a(i, i), a(j, j), a(i, j), a(j, i)) = std::tuple(first, second, 0, 0);
        for (Index k = 0; k < n; ++k) std::tie(a(k, i), a(k, j)) = std::tuple(a(i, k), a(j, k));
        has_turned = true;
      }
    }
  }
  std::vector<Index> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return a(i, i); });
  Eigenpairs<Real> pairs{{}, turns};
  for (const Index source : order) {
    std::ranges::copy(turns.row(source), pairs.vectors.row(std::ssize(pairs.values)).begin());
    pairs.values.push_back(a(source, source));
  }
  return pairs;
}

template <class Real>
Real eigen_noise(std::span<const Real> values, double unit) {
  return values.empty() ? 0 : spectral_noise(std::max(-values.front(), values.back()), std::ssize(values), unit);
}

// Outputs that are only compared leave out the turns that align_eigenspaces takes back.
template <class Real>
void add_eigen_error(Eigenpairs<Real>& pairs, Real amplitude, OracleCall<Real>& call) {
  const Index n = pairs.vectors.rows;
  const std::vector<Index> ends = cluster_ends<Real>(pairs.values, amplitude);
  Turns<Real> turns(pairs.vectors, call.arithmetic.unit);
  for (Index i = 0; i < n; ++i) {
    for (Index j = call.is_read_later ? i + 1 : ends[i]; j < n; ++j) {
      turns.add(i, j, turn_by_noise(amplitude, pairs.values[j] - pairs.values[i], call.noise));
    }
  }
  turns.finish();
  for (Index i = 0; i < n; ++i) {
    shake_vector(pairs.vectors.row(i), 0, call);
    pairs.values[i] += amplitude * call.noise();
  }
}

template <class Real>
void eigh_oracle(OracleCall<Real>& call) {
  const Index n = call.shape(0).back();
  for (Index which = 0; which < matrix_count(call.shape(0)); ++which) {
    const Matrix<Real> x(call.in[0], which, n, n);
    if (!x.is_finite()) {
      refuse_matrix(call, which, "eigh got a matrix that is not finite");
      continue;
    }
    Eigenpairs<Real> pairs = call.has_exact_inputs()
                                 ? Eigenpairs<Real>{Matrix<Real>(call.exact_out[0], which, 1, n).entries,
                                                    Matrix<Real>(call.exact_out[1], which, n, n).transposed()}
                                 : diagonalize(x);
    if (call.pass == Pass::exact) call.inner_amplitude.push_back(eigen_noise<Real>(pairs.values, call.arithmetic.unit));
    if (call.pass == Pass::sample) add_eigen_error(pairs, call.inner_amplitude[which], call);
    std::ranges::copy(pairs.values, call.out[0].begin() + which * n);
    pairs.vectors.transposed().store(call.out[1], which);
  }
}

void align_eigenspaces(const Signature& signature, Tensors& expected, const Tensors& actual) {
  const Index n = signature.shape(0).back();
  for (Index which = 0; which < matrix_count(signature.shape(0)); ++which) {
    const std::span<const double> values = expected[0].entries<double>().subspan(which * n, n);
    const std::vector<Index> ends = cluster_ends(values, eigen_noise(values, unit_roundoff(signature.float_dtype())));
    Matrix<double> vectors = load_vectors(expected[1], Vectors::columns, which);
    const Matrix<double> given = load_vectors(actual[1], Vectors::columns, which);
    for (Index first = 0; first < n; first = ends[first]) {
      if (ends[first] > first + 1) apply_turn(nearest_turn(vectors, given, first, ends[first]), vectors, first);
    }
    store_vectors(vectors, expected[1], Vectors::columns, which);
  }
}

Vars eigh_rule(const Backward& b) {
  const Var v = b.out[1];
  Var core = b.d_out[0] ? emit("diag_embed", {b.d_out[0]}) : Var();
  if (b.d_out[1]) {
    const Var along = matmul(v, b.d_out[1], true);
    core = plus(core, 0.5 * (along - swapped(along)) / gaps(b.out[0]));
  }
  return {matmul(matmul(v, core), v, false, true)};
}

const RegisterOp kEigh(on_matrices(
    {
        .name = "eigh",
        .summary = "x = v diag(w) vᵀ for a symmetric x, with w ascending; vectors are free as for svd",
        .example = R"({"inputs": {"x": [4, 4]}})",
        .inputs = {{"x"}},
        .outputs = {"w", "v"},
        .shapes = [](const Signature& s) -> Shapes {
          const Shape square = square_shape(s, 0, "x");
          return {without_last(square, 1), square};
        },
        .draw = draw_square,
        .work = [](const Signature& s, const Shapes&) { return 20.0 * count_of(s.shape(0)) * s.shape(0).back(); },
        .oracle = oracle_of([](auto& call) { eigh_oracle(call); }),
        .rule = eigh_rule,
        .vectors = {Vectors::none, Vectors::columns},
        .align_subspaces = align_eigenspaces,
        .identities = [](const Signature&, const Tensors& in, const Tensors& out) -> std::vector<Identity> {
          return {reconstruction(stack_product(scaled_columns(out[1], out[0]), out[1], false, true), in[0]),
                  orthogonality("v", out[1], Vectors::columns), sortedness("w", out[0], false, -kInfinity)};
        },
    },
    0, [](const Attrs&) { return Needs{.fill = {.structure = Structure::symmetric}, .read = Structure::symmetric}; }));

}  // namespace
}  // namespace opvet
