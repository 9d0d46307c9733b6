// prim.var.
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

}  // namespace
}  // namespace opvet
