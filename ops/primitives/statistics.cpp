// prim.var and prim.cumprod.
#include "support/along_axis.hpp"
#include "support/describe.hpp"
#include "support/formulas.hpp"

namespace opvet {
namespace {

Attrs axes_of(const Attrs& attrs, bool keepdims) { return {{"axes", *attrs.find("axes")}, {"keepdims", keepdims}}; }

Var centred(Var x, const Attrs& attrs) { return x - emit("mean", {x}, axes_of(attrs, true)); }

double degrees_of_freedom(Var x, const Shape& reduced, const Attrs& attrs) {
  const Index terms = x.count() / std::max<Index>(count_of(reduced), 1);
  return std::max(static_cast<double>(terms) - attrs.real("correction"), 0.0);
}

Var variance_formula(const Forward& f) {
  const Var x = f.in[0];
  const Var deviation = jittered(centred(x, f.attrs), x, kRoundingsOfRunningMean);
  return emit("sum", {deviation * deviation}, axes_of(f.attrs, f.attrs.flag("keepdims"))) /
         degrees_of_freedom(x, f.shape, f.attrs);
}

Vars variance_rule(const Backward& b) {
  const Var x = b.in[0];
  const Var mean = emit("mean", {x}, axes_of(b.attrs, true));
  return {2 * (reshape(b.d_out[0], mean.shape()) / degrees_of_freedom(x, mean.shape(), b.attrs)) * (x - mean)};
}

const RegisterOp kVariance(Op{
    .name = "prim.var",
    .summary = "Σ (x − mean)² / (n − correction) over axes (null: all)",
    .example = R"({"inputs": {"x": [3, 5]}, "attrs": {"axes": [-1]}})",
    .inputs = {{"x"}},
    .attrs = {integers_attr("axes", AttrValue()), flag_attr("keepdims"), {"correction", AttrKind::real, 1.0}},
    .shapes = [](const Signature& s) { return find_op("sum")->shapes(s); },
    .formula = variance_formula,
    .rule = variance_rule,
});

// By doubling, as a parallel scan takes it. It has as many roundings as a loop, and its gradient never divides by x.
Var cumprod_formula(const Forward& f) {
  const Index axis = axis_index(f.attrs.integer("axis"), f.in[0].rank());
  const Index length = f.shape[axis];
  Var products = f.in[0];
  for (Index reach = 1; reach < length; reach *= 2) {
    const Var later = sliced(products, axis, reach, length) * sliced(products, axis, 0, length - reach);
    products = emit("concat", {sliced(products, axis, 0, reach), later}, {{"axis", axis}});
  }
  return products;
}

const RegisterOp kCumprod(
    along_axis({.name = "prim.cumprod", .summary = "running products along axis", .formula = cumprod_formula}));

}  // namespace
}  // namespace opvet
