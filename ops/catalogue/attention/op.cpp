#include <cmath>

#include "support/describe.hpp"
#include "support/formulas.hpp"

namespace opvet {
namespace {

// [..., L, S]
Shape score_shape(const Signature& s) {
  const Shape& q = ranked(s, 0, "q", 2);
  const Shape& k = ranked(s, 1, "k", 2);
  const Shape& v = ranked(s, 2, "v", 2);
  merged(q.back(), k.back(), "last axes of q and k");
  const Shape matrix{q.end()[-2], merged(k.end()[-2], v.end()[-2], "numbers of keys and values")};
  Shape batch = broadcast(broadcast(without_last(q, 2), without_last(k, 2)), without_last(v, 2));
  if (s.has(3)) {
    batch = broadcast(batch, without_last(s.shape(3), 2));
    require_broadcasts_to(s.shape(3), joined(batch, matrix), "mask");
  }
  return joined(batch, matrix);
}

double score_scale(Var q, const Attrs& attrs) {
  return attrs.is_null("scale") ? 1 / std::sqrt(static_cast<double>(std::max<Index>(q.size(-1), 1)))
                                : attrs.real("scale");
}

Var attention_scores(const Vars& in, const Attrs& attrs) {
  const Var scores = plus(score_scale(in[0], attrs) * matmul(in[0], in[1], false, true), in[3]);
  return attrs.flag("causal") ? masked(scores, lower_mask(scores.size(-2), scores.size(-1)), -kInfinity) : scores;
}

Var attention_formula(const Forward& f) {
  return matmul(stored(emit("softmax", {attention_scores(f.in, f.attrs)})), f.in[2]);
}

// FlashAttention takes exp(score − logsumexp), and its logsumexp is rounded at the size of the row's peak.
Var recomputed_weights(const Backward& b) {
  const Var scores = attention_scores(b.in, b.attrs);
  const Var weights = emit("softmax", {scores});
  return jittered(emit("_recomputed", {weights, scores}), weights * peak(scores, {-1}), 1);
}

// As fused kernels do, it computes the weights again, and takes Σ p·dp from the output.
Vars attention_rule(const Backward& b) {
  const Var d = b.d_out[0];
  const Var d_weights = matmul(d, b.in[2], false, true);
  const Var d_scores =
      score_scale(b.in[0], b.attrs) * (recomputed_weights(b) * (d_weights - total(d * b.out[0], {-1})));
  return {sum_products_to(matmul(d_scores, b.in[1]), d_scores.size(-1), b.in[0].shape()),
          sum_products_to(matmul(d_scores, b.in[0], true), d.size(-2), b.in[1].shape()),
          sum_products_to(matmul(recomputed_weights(b), d, true), d.size(-2), b.in[2].shape())};
}

void draw_attention(Draw& draw) {
  const Shape batch = draw.shape("batch", 0, 2);
  const Shape key_batch = draw.broadcastable("k", batch);
  const Index keys = draw.size("keys", 1);
  const Index queries = draw.pick("queries", 0, 3) == 3 ? keys : draw.size("queries", 0);
  const Index width = draw.size("width", 1);
  draw.input("q", joined(draw.pick("q.shared", 0, 3) == 3 ? draw.broadcastable("q", batch) : batch, {queries, width}));
  draw.input("k", joined(key_batch, {keys, width}));
  const Shape value_batch = draw.rare("v.own_batch", 1) == 1 ? draw.broadcastable("v", batch) : key_batch;
  draw.input("v", joined(value_batch, {keys, draw.chance("v.own_width") ? draw.size("v.width", 1) : width}));
  const Shape scores{draw.chance("mask.one_row") ? 1 : queries, keys};
  draw.input("mask", joined(draw.broadcastable("mask", batch), scores));
  if (draw.chance("scale")) draw.attrs().set("scale", draw.chance("scale.large") ? 1.5 : 0.3);
  // A kernel may take 0 for no scale, and skip a product with 1.
  if (const Index exact = draw.rare("scale.exact", 2)) draw.attrs().set("scale", exact == 1 ? 1.0 : 0.0);
}

const RegisterOp kAttention(Op{
    .name = "attention",
    .summary = "softmax(scale·q kᵀ + mask) v; causal lets row i see keys 0 to i; scale null is 1/√E",
    .example = R"({"inputs": {"q": [2, 5, 8], "k": [2, 7, 8], "v": [2, 7, 4]}, "attrs": {"causal": true}})",
    .inputs = {{.name = "q", .specials = Specials::none},
               {.name = "k", .specials = Specials::none},
               {.name = "v", .specials = Specials::none},
               {.name = "mask", .optional = true, .differentiable = false, .specials = Specials::negative_infinity}},
    .attrs = {flag_attr("causal"), {"scale", AttrKind::real, AttrValue()}},
    .shapes = [](const Signature& s) -> Shapes {
      return {joined(without_last(score_shape(s), 1), {s.shape(2).back()})};
    },
    .draw = draw_attention,
    .work =
        [](const Signature& s, const Shapes&) {
          return static_cast<double>(count_of(score_shape(s))) *
                 static_cast<double>(s.shape(0).back() + s.shape(2).back() + 32);
        },
    .formula = attention_formula,
    .rule = attention_rule,
    .parallel_axes =
        [](const Signature& s, std::size_t input) {
          const Index tail = input == 0 ? 1 : 2;
          return shared_axes(s.shape(input), score_shape(s), tail, tail);
        },
    .factors = 3,
});

}  // namespace
}  // namespace opvet
