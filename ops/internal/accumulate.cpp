// The sum of the gradients that reach one value.
#include "graph/var.hpp"
#include "support/describe.hpp"
#include "support/oracles.hpp"

namespace opvet {
namespace {

// Each term that is not zero rounds a partial sum. Three or more may come in any order, and in a half type their
// partial sums may be stored.
template <class Real>
void accumulate_oracle(OracleCall<Real>& call) {
  const bool is_exact = call.wants_errors();
  std::vector<Real> squares(is_exact ? call.out[0].size() : 0);
  std::vector<int> counts(squares.size());
  for (const std::span<const Real> terms : call.in) {
    for (std::size_t i = 0; i < terms.size(); ++i) {
      const Real sum = call.out[0][i] += terms[i];
      if (!is_exact || terms[i] == 0) continue;
      squares[i] += (sum * sum + terms[i] * terms[i]) / 2;
      ++counts[i];
    }
  }
  const double stored = std::max(unit_roundoff(call.signature.float_dtype()) / 2 / call.arithmetic.unit, 1.0);
  round_output(call, [&](std::size_t i) -> Real {
    if (counts[i] < 2) return 0;
    return counts[i] == 2 ? call.out[0][i] : stored * std::sqrt(squares[i]);
  });
}

const RegisterOp kAccumulate(Op{
    .name = "_prim.accumulate",
    .inputs = {{.name = "terms", .repeats = true}},
    .shapes = shape_of_first,
    .oracle = oracle_of([](auto& call) { accumulate_oracle(call); }),
    .rule = [](const Backward& b) { return Vars(b.in.size(), b.d_out[0]); },
    .is_entrywise = true,
});

}  // namespace
}  // namespace opvet
