#include "catalogue/svd/oracle.hpp"
#include "support/formulas.hpp"
#include "support/linalg.hpp"

namespace opvet {
namespace {

Shapes svd_shapes(const Signature& s) {
  const Shape batch = without_last(ranked(s, 0, "x", 2), 2);
  const Index m = s.shape(0).end()[-2];
  const Index n = s.shape(0).back();
  const Index k = shorter_side(m, n);
  const bool is_full = s.attrs.flag("full_matrices");
  return {joined(batch, {m, is_full ? m : k}), joined(batch, {k}), joined(batch, {is_full ? n : k, n})};
}

// One side of the gradient, with its vectors as columns.
struct SvdSide {
  SvdSide(Var all, Var d_all, Index count) : vectors(sliced(all, -1, 0, count)) {
    if (!d_all) return;
    const Var d_vectors = sliced(d_all, -1, 0, count);
    const Var along = matmul(vectors, d_vectors, true);
    turn = along - swapped(along);
    if (vectors.size(-2) > count) outside = d_vectors - matmul(vectors, along);
  }

  Var vectors;
  Var turn;     // the cotangent within their span
  Var outside;  // and beyond it
};

Vars svd_rule(const Backward& b) {
  const Var s = b.out[1];
  const Index count = s.size(-1);
  const SvdSide u(b.out[0], b.d_out[0], count);
  const SvdSide v(swapped(b.out[2]), b.d_out[2] ? swapped(b.d_out[2]) : Var(), count);
  Var core = b.d_out[1] ? emit("diag_embed", {b.d_out[1]}) : Var();
  if (u.turn || v.turn) {
    // Partial fractions of 1 / (s_j² − s_i²), whose squares could leave the range.
    const Var sums = as_row(s) + as_column(s) + identity_like(s, count);
    core = plus(core, 0.5 * (plus(u.turn, v.turn) / gaps(s) + plus(u.turn, v.turn ? -v.turn : Var()) / sums));
  }
  const Var left = plus(matmul(u.vectors, core), u.outside ? u.outside / as_row(s) : Var());
  return {plus(matmul(left, v.vectors, false, true),
               v.outside ? matmul(u.vectors, v.outside / as_row(s), false, true) : Var())};
}

std::vector<Identity> svd_identities(const Signature& /*signature*/, const Tensors& in, const Tensors& out) {
  const Tensor product = stack_product(scaled_columns(out[0], out[1]), leading_rows(out[2], out[1].shape().back()));
  return {reconstruction(product, in[0]), orthogonality("u", out[0], Vectors::columns),
          orthogonality("vh", out[2], Vectors::rows), sortedness("s", out[1], true, 0)};
}

const RegisterOp kSvd(on_matrices(
    {
        .name = "svd",
        .summary =
            "x = u diag(s) vh, with s descending; vectors are free up to sign, and to rotation where values repeat",
        .example = R"({"inputs": {"x": [5, 3]}})",
        .inputs = {{"x"}},
        .outputs = {"u", "s", "vh"},
        .attrs = {flag_attr("full_matrices")},
        .shapes = svd_shapes,
        .draw = draw_rectangular,
        .work =
            [](const Signature& s, const Shapes& out) {
              return 20.0 * count_of(s.shape(0)) * out[1].back() + 1.0 * count_of(out[0]) * out[0].back() +
                     1.0 * count_of(out[2]) * out[2].end()[-2];
            },
        .oracle = svd_oracle(),
        .rule = svd_rule,
        .vectors = {Vectors::columns, Vectors::none, Vectors::rows},
        .align_subspaces = align_singular_subspaces,
        .identities = svd_identities,
    },
    0, any_matrix));

}  // namespace
}  // namespace opvet
