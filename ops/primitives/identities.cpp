// Primitives whose value is their input's. They shape its gradient, or its allowed error.
#include "support/describe.hpp"
#include "support/elementwise.hpp"
#include "support/formulas.hpp"
#include "support/oracles.hpp"
#include "support/repeat_input.hpp"

namespace opvet {
namespace {

const RegisterOp kDetach(elementwise({
    .name = "prim.detach",
    .summary = "x, through which no gradient passes",
    .inputs = {{.name = "x", .differentiable = false}},
    .oracle = oracle_of([](auto& call) { repeat_input(call); }),
    .exact = true,
    .sources = same_entries,
    .hides_slope = true,
}));

Shapes shape_for_float_target(const Signature& s) {
  if (!is_float(s.attrs.dtype("to")))
    reject("/attrs/to", fmt::format("takes a float dtype, not {:?}", s.attrs.text("to")));
  return shape_of_first(s);
}

template <class Real>
void may_round_oracle(OracleCall<Real>& call) {
  repeat_input(call);
  if (call.attrs().flag("gradient")) return;
  round_to_storage(call, call.attrs().dtype("to"), false);
  keep_representable(call, call.attrs().dtype("to"));
}

Vars may_round_rule(const Backward& b) {
  if (!b.attrs.flag("gradient")) return b.d_out;
  return {emit("prim.may_round", b.d_out, {{"to", b.attrs.text("to")}})};
}

const RegisterOp kMayRound(Op{
    .name = "prim.may_round",
    .summary = "x, which a kernel may round to the dtype `to` where it fits; with gradient, its cotangent instead",
    .example = R"({"inputs": {"x": [3, 5]}, "attrs": {"to": "float32"}})",
    .inputs = {{"x"}},
    .attrs = {{"to", AttrKind::dtype}, flag_attr("gradient")},
    .types = [](const Signature& s) -> std::vector<TensorType> {
      return {{s.float_dtype(), shape_for_float_target(s)[0]}};
    },
    .oracle = oracle_of([](auto& call) { may_round_oracle(call); }),
    .exact = true,
    .positivity = Positivity::with_inputs,
    .rule = may_round_rule,
    .is_entrywise = true,
});

// With autograd, the entry that is subtracted from all gets the sum of their gradients. That is zero but for their
// errors.
Vars may_shift_rule(const Backward& b) {
  const Index axis = b.attrs.integer("axis");
  const Var is_largest = exceeds(b.in[0], peak(b.in[0], {axis}), 1);
  return {emit("_errors_of_row", {b.d_out[0], is_largest}, {{"axis", axis}})};
}

const RegisterOp kMayShift(Op{
    .name = "prim.may_shift",
    .summary = "x, from which a kernel may subtract the largest entry along axis, where that changes no result",
    .example = R"({"inputs": {"x": [3, 5]}})",
    .inputs = {{"x"}},
    .attrs = {integer_attr("axis", -1)},
    .shapes =
        [](const Signature& s) {
          axis_index(s.attrs.integer("axis"), s.rank(0));
          return shape_of_first(s);
        },
    .oracle = oracle_of([](auto& call) { repeat_input(call); }),
    .exact = true,
    .rule = may_shift_rule,
    .is_entrywise = true,
});

}  // namespace
}  // namespace opvet
