// What an op declares of itself lets checks take short cuts, so each declaration is tried against the op's oracle.

#include <cmath>

#include "drawn_case.hpp"
#include "graph/identity.hpp"
#include "graph/validate.hpp"
#include "oracle/oracle.hpp"

namespace opvet {
namespace {

TEST_P(EveryOp, ParallelAxesKeepSlicesApart) {
  if (!op.parallel_axes) GTEST_SKIP() << "it declares no parallel axes";
  for (const DrawnCase& drawn : cases(20)) {
    const Tensors before = evaluate_exactly(drawn.graph, drawn.inputs);
    for (std::size_t place = 0; place < drawn.inputs.size(); ++place) {
      if (!op.inputs[drawn.operands[place]].differentiable || drawn.inputs[place].count() == 0) continue;
      Tensors moved = drawn.inputs;
      moved[place] = moved[place].clone();
      const Index entry = Random(place).integer(0, moved[place].count() - 1);
      moved[place].entries<double>()[entry] *= 1.001;
      const Tensors after = evaluate_exactly(drawn.graph, moved);
      for (const ParallelAxis axis : op.parallel_axes(drawn.signature(), drawn.operands[place])) {
        const Index slice = unravel(entry, moved[place].shape()).at(axis.input_axis);
        for (std::size_t output = 0; output < after.size(); ++output) {
          ASSERT_EQ(after[output].shape().at(axis.output_axis), moved[place].shape()[axis.input_axis]);
          for (Index at = 0; at < after[output].count(); ++at) {
            if (after[output].entries<double>()[at] == before[output].entries<double>()[at]) continue;
            ASSERT_EQ(unravel(at, after[output].shape())[axis.output_axis], slice) << drawn.describe();
          }
        }
      }
    }
  }
}

TEST_P(EveryOp, UnknownDimensionsAgreeWithKnownOnes) {
  Random random(0);
  for (const DrawnCase& drawn : cases(40)) {
    Signature signature = drawn.signature();
    for (const std::size_t operand : drawn.operands) {
      for (Index& size : signature.inputs[operand]->shape) size = random.integer(0, 2) == 0 ? kUnknown : size;
    }
    const std::vector<TensorType> inferred = infer_outputs(op, signature);
    for (std::size_t i = 0; i < inferred.size(); ++i) {
      EXPECT_TRUE(std::ranges::equal(inferred[i].shape, drawn.graph.type_of(drawn.graph.results[i]).shape,
                                     [](Index size, Index known) { return size == known || size == kUnknown; }))
          << drawn.describe() << " gives " << to_text(inferred[i].shape);
    }
  }
}

TEST_P(EveryOp, AcceptsItsOwnDraws) {
  if (!op.check_values) GTEST_SKIP() << "it takes any values";
  for (const DrawnCase& drawn : cases(40)) {
    Tensors operands(op.inputs.size());
    for (std::size_t place = 0; place < drawn.inputs.size(); ++place) {
      operands[drawn.operands[place]] = drawn.inputs[place];
    }
    EXPECT_NO_THROW(op.check_values(drawn.signature(), operands)) << drawn.describe();
  }
}

// The largest error of an entry, in roundings of its matrix's scale.
double worst_residual(const std::vector<Identity>& identities) {
  double worst = 0;
  for (const Identity& identity : identities) {
    for (Index at = 0; at < identity.actual.count(); ++at) {
      const double error = std::fabs(identity.actual.entries<double>()[at] - identity.expected.entries<double>()[at]);
      const double scale = identity.scales.at(at * identity.scales.size() / identity.actual.count());
      if (error != 0) worst = std::isnan(error) ? kInfinity : std::max(worst, error / (scale * 0x1p-53));
    }
  }
  return worst;
}

TEST_P(EveryOp, IdentitiesHoldForTheOracleAndNotForAScaledOutput) {
  if (!op.identities) GTEST_SKIP() << "it has no identities";
  for (const DrawnCase& drawn : cases(40)) {
    const Tensors outputs = evaluate_exactly(drawn.graph, drawn.inputs);
    EXPECT_LT(worst_residual(op.identities(drawn.signature(), drawn.inputs, outputs)), 4) << drawn.describe();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].count() == 0) continue;
      Tensors wrong = outputs;
      wrong[i] = wrong[i].clone();
      for (double& entry : wrong[i].entries<double>()) entry *= 1 + 1e-9;
      EXPECT_GT(worst_residual(op.identities(drawn.signature(), drawn.inputs, wrong)), 60) << drawn.describe();
    }
  }
}

}  // namespace
}  // namespace opvet
