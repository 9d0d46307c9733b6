// layer_norm and rms_norm, over the last axis.
#include <cmath>

#include "rounding/rounding_model.hpp"
#include "support/describe.hpp"
#include "support/formulas.hpp"

namespace opvet {
namespace {

Var row_mean(Var x) { return total(x, {-1}) / static_cast<double>(x.size(-1)); }
Var rescaled(Var x, Var unit) { return emit("_rescale", {x, unit}); }
Var weighted(Var x, Var weight) { return weight ? x * weight : x; }

// The statistics of each row, in units of a power of two near its largest entry, so that no square overflows.
struct RowStatistics {
  RowStatistics(Var input, const Attrs& attrs, bool is_centred) : top(peak(emit("abs", {input}), {-1})) {
    const double eps = attrs.real("eps");
    unit = emit("_binade", {emit("maximum", {top, constant(input, std::sqrt(eps))})});
    x = rescaled(input, unit);
    Var deviation = x;
    if (is_centred) {
      // A kernel subtracts the mean unscaled, and may flush the difference.
      const DType working = native_compute_type(input.dtype());
      const Var flushed = rescaled(constant(x, least_normal(working) / unit_roundoff(working)), unit);
      mean = jittered(row_mean(x), flushed, 0.5);
      deviation = jittered(x, x, kRoundingsOfRunningMean) - mean;
    }
    scale = 1 / sqrt(row_mean(deviation * deviation) + rescaled(rescaled(constant(x, eps), unit), unit));
    normal = undecided_at_infinity((is_centred ? x - mean : x) * scale, top, true);
  }

  Var top;
  Var unit;
  Var x;
  Var mean;
  Var scale;  // 1 / deviation
  Var normal;
};

// Completes a norm whose further inputs are optional vectors.
Op row_norm(Op op, double eps) {
  op.example = R"({"inputs": {"x": [4, 16], "weight": [16]}})";
  op.attrs = {{"eps", AttrKind::real, eps}};
  op.shapes = [inputs = op.inputs](const Signature& s) -> Shapes {
    Shape shape = ranked(s, 0, "x", 1);
    if (s.attrs.real("eps") < 0) reject("/attrs/eps", fmt::format("takes an eps from 0, not {}", s.attrs.real("eps")));
    for (std::size_t i = 1; i < inputs.size(); ++i) {
      if (!s.has(i)) continue;
      shape.back() =
          merged(shape.back(), ranked(s, i, inputs[i].name, 1, 1)[0], "last axes of x and " + inputs[i].name);
    }
    return {shape};
  };
  op.draw = [inputs = op.inputs, eps](Draw& draw) {
    const Shape shape = draw.shape("x", 1, 3);
    for (const Operand& input : inputs) draw.input(input.name, input.optional ? Shape{shape.back()} : shape);
    draw.attrs().set("eps", std::array{eps, 1e-2, 1e-8}.at(draw.pick("eps", 0, 2)));
  };
  op.parallel_axes = [](const Signature& s, std::size_t input) {
    return input == 0 ? leading_axes(s.rank(0) - 1) : shared_axes(s.shape(input), s.shape(0));
  };
  return op;
}

Operand row_parameter(std::string name) {
  return {.name = std::move(name), .optional = true, .specials = Specials::none};
}

Var parameter_gradient(Var terms, Var parameter) { return parameter ? sum_to(terms, parameter.shape()) : Var(); }

// dx = r·g + b·x + k, with b from Σg·x − mean·Σg: the uncentred form that frameworks use.
Vars layer_norm_rule(const Backward& b) {
  const RowStatistics rows(b.in[0], b.attrs, true);
  const Var d = b.d_out[0];
  const Var g = weighted(d, b.in[1]);
  const Var g_mean = row_mean(g);
  const Var slope = (g_mean * rows.mean - row_mean(g * rows.x)) * rows.scale * rows.scale;
  const Var d_x = rows.scale * (g + slope * rows.x - (slope * rows.mean + g_mean));
  return {rescaled(d_x, rows.unit), parameter_gradient(d * rows.normal, b.in[1]), parameter_gradient(d, b.in[2])};
}

const RegisterOp kLayerNorm(row_norm(
    {
        .name = "layer_norm",
        .summary = "(x − mean) / √(variance + eps) · weight + bias, over the last axis",
        .inputs = {{"x"}, row_parameter("weight"), row_parameter("bias")},
        .formula =
            [](const Forward& f) {
              return plus(weighted(RowStatistics(f.in[0], f.attrs, true).normal, f.in[1]), f.in[2]);
            },
        .rule = layer_norm_rule,
    },
    1e-5));

Vars rms_norm_rule(const Backward& b) {
  const RowStatistics rows(b.in[0], b.attrs, false);
  const Var g = weighted(b.d_out[0], b.in[1]);
  const Var d_x = rows.scale * (g - rows.normal * row_mean(g * rows.normal));
  return {rescaled(d_x, rows.unit), parameter_gradient(b.d_out[0] * rows.normal, b.in[1])};
}

const RegisterOp kRmsNorm(row_norm(
    {
        .name = "rms_norm",
        .summary = "x / √(mean(x²) + eps) · weight, over the last axis",
        .inputs = {{"x"}, row_parameter("weight")},
        .formula = [](const Forward& f) { return weighted(RowStatistics(f.in[0], f.attrs, false).normal, f.in[1]); },
        .rule = rms_norm_rule,
    },
    1e-6));

}  // namespace
}  // namespace opvet
