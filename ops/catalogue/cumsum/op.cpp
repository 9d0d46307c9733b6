#include "oracle/sum_model.hpp"
#include "support/along_axis.hpp"
#include "support/describe.hpp"
#include "support/formulas.hpp"

namespace opvet {
namespace {

template <class Real>
void cumsum_oracle(OracleCall<Real>& call) {
  const AroundAxis around(call.shape(0), call.attrs().integer("axis"));
  for (Index line = 0; line < around.lines(); ++line) {
    OutputSum sum(call);
    for (Index k = 0; k < around.length; ++k) {
      const Index entry = around.offset(line, k);
      sum.add(call.in[0][entry]);
      sum.store(entry);
    }
  }
}

// The same sum from the other end.
Vars cumsum_rule(const Backward& b) {
  const Index axis = b.attrs.integer("axis");
  const Index length = b.in[0].size(axis);
  const Var reversal = index_range(b.in[0], length - 1, length, -1);
  return {gather(emit("cumsum", {gather(b.d_out[0], reversal, axis)}, b.attrs), reversal, axis)};
}

const RegisterOp kCumsum(along_axis({
    .name = "cumsum",
    .summary = "running sums along axis",
    .oracle = oracle_of([](auto& call) { cumsum_oracle(call); }),
    .positivity = Positivity::with_inputs,
    .rule = cumsum_rule,
    .is_sum = true,
}));

}  // namespace
}  // namespace opvet
