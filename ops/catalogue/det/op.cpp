// det, and its derivatives, which hold at singular matrices too.
#include "support/formulas.hpp"
#include "support/lu.hpp"
#include "support/oracles.hpp"

namespace opvet {
namespace {

template <class Real>
void det_oracle(OracleCall<Real>& call) {
  const Index n = call.shape(0).back();
  std::vector<Real> roundings(call.out[0].size(), 1);
  for (Index which = 0; which < std::ssize(roundings); ++which) {
    const Elimination<Real> lu(call, which);
    Real& product = call.out[0][which] = lu.is_odd() ? -1 : 1;
    for (Index i = 0; i < n; ++i) {
      product *= lu.pivot(i);
      // A kernel may go through logarithms, as NumPy does.
      if (call.pass == Pass::exact && lu.pivot(i) != 0)
        roundings[which] += 1 + std::fabs(std::log(std::fabs(lu.pivot(i))));
    }
  }
  round_output(call, [&](std::size_t i) { return roundings[i] * call.out[0][i]; });
}

Var product_of_others(Var x) { return emit("_product_of_others", {x}); }

// [..., n] as [..., n, n]: at [i, j], the product of all but entries i and j; 0 on the diagonal.
Var product_of_all_but_two(Var x) {
  const Index n = x.size(-1);
  const Var unit = identity_like(x, n);
  const Var others = 1 - unit;
  return product_of_others(as_row(x) * others + unit) * others;
}

const RegisterOp kProductOfOthers(Op{
    .name = "_product_of_others",
    .inputs = {{"x"}},
    .shapes = shape_of_first,
    .oracle = oracle_of([](auto& call) {
      const std::size_t n = call.shape(0).back();
      for (std::size_t first = 0; first < call.in[0].size(); first += n) {
        const auto row = call.in[0].subspan(first, n);
        std::exclusive_scan(row.begin(), row.end(), call.out[0].begin() + first, RealOf<decltype(call)>(1),
                            std::multiplies());
        RealOf<decltype(call)> after = 1;
        for (std::size_t i = n; i-- > 0; after *= row[i]) call.out[0][first + i] *= after;
      }
      round_output(call, [&](std::size_t i) { return std::sqrt(static_cast<double>(n)) * call.out[0][i]; });
    }),
    .rule = [](const Backward& b) -> Vars {
      return {reshape(matmul(product_of_all_but_two(b.in[0]), as_column(b.d_out[0])), b.in[0].shape())};
    },
});

// With x = U diag(s) Vᵀ, the cofactor matrix is ±U diag(Π_{k≠i} s_k) Vᵀ.
struct CofactorBasis {
  explicit CofactorBasis(Var x) : svd(emit_all("svd", {x})) {
    const Var orientation = as_column(as_column(emit("det", {svd[0]}) * emit("det", {svd[2]})));
    sign = 2 * exceeds(orientation, constant(x, 0), 1) - constant(x, 1);
  }

  Var turned_back(Var core) const { return sign * matmul(matmul(svd[0], core), svd[2]); }

  Vars svd;
  Var sign;
};

// In that basis a cotangent G gives diag(P·diag G) − P ∘ Gᵀ, where P_ij = Π_{k≠i,j} s_k.
Vars cofactor_rule(const Backward& b) {
  const CofactorBasis basis(b.in[0]);
  const Var products = product_of_all_but_two(basis.svd[1]);
  const Var turned = matmul(matmul(basis.svd[0], b.d_out[0], true), basis.svd[2], false, true);
  const Var unit = identity_like(turned, turned.size(-1));
  return {basis.turned_back(unit * matmul(products, total(turned * unit, {-1})) - products * swapped(turned))};
}

const RegisterOp kCofactor(Op{
    .name = "_cofactor",
    .inputs = {{"x"}},
    .shapes = shape_of_first,
    .formula =
        [](const Forward& f) {
          const CofactorBasis basis(f.in[0]);
          return basis.turned_back(emit("diag_embed", {product_of_others(basis.svd[1])}));
        },
    .rule = cofactor_rule,
});

const RegisterOp kDet(on_matrices(
    {
        .name = "det",
        .summary = "the determinant; its gradient is the cofactor matrix, also where x is singular",
        .example = R"({"inputs": {"x": [2, 4, 4]}})",
        .inputs = {{"x"}},
        .shapes = [](const Signature& s) -> Shapes { return {without_last(square_shape(s, 0, "x"), 2)}; },
        .draw = draw_square,
        .work = [](const Signature& s, const Shapes&) { return 20.0 * count_of(s.shape(0)) * s.shape(0).back(); },
        .oracle = oracle_of([](auto& call) { det_oracle(call); }),
        .rule = [](const Backward& b) -> Vars { return {as_column(as_column(b.d_out[0])) * emit("_cofactor", b.in)}; },
    },
    0, any_matrix));

}  // namespace
}  // namespace opvet
