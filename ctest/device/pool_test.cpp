#include "device/pool/worker_pool.hpp"

#include <gmock/gmock.h>

namespace opvet {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

Tensor matrix(const Shape& shape, const std::vector<double>& values) {
  return Tensor::from_values(DType::float64, shape, values);
}

Tensors factors() { return {matrix({2, 3}, {1, 2, 3, 4, 5, 6}), matrix({3, 2}, {1, -1, 0, 2, 3, 1})}; }

Graph product_of(const Tensors& inputs) {
  Graph graph;
  const ValueIds operands{graph.add_input("x", inputs[0].type()), graph.add_input("y", inputs[1].type())};
  graph.results = graph.add_op(*find_op("matmul"), operands, {});
  return graph;
}

// One direction for each entry of x.
DifferenceRequest moves_of_x(const Tensors& inputs, const Tensor& weights) {
  DifferenceRequest request{.graph = product_of(inputs), .inputs = inputs, .projections = {{weights}}};
  for (Index entry = 0; entry < inputs[0].count(); ++entry) request.directions.push_back({{0, entry, 0.5}});
  return request;
}

class BuiltIn : public testing::TestWithParam<const char*> {
 protected:
  WorkerPool pool_{parse_device_address(GetParam()), 2};
};

TEST_P(BuiltIn, Multiplies) {
  EXPECT_THAT(pool_.session(60)->run(product_of(factors()), factors())[0].values(), ElementsAre(10, 6, 22, 12));
  EXPECT_TRUE(pool_.info().ops.contains("matmul"));
}

TEST_P(BuiltIn, Differentiates) {
  Tensors inputs = factors();
  Graph graph = product_of(inputs);
  const ValueIds wrt = graph.inputs;
  inputs.push_back(matrix({2, 2}, {1, 2, -1, 0}));
  graph.results = graph.add_gradient(graph.results, {graph.add_input("d_out", inputs[2].type())}, wrt);
  const Tensors gradients = pool_.session(60)->run(graph, inputs);
  EXPECT_THAT(gradients[0].values(), ElementsAre(-1, 4, 5, -1, 0, -3));
  EXPECT_THAT(gradients[1].values(), ElementsAre(-3, 2, -3, 4, -3, 6));
}

TEST_P(BuiltIn, TakesDifferences) {
  std::vector<double> slopes;
  for (const Difference& d : pool_.session(60)->differences(moves_of_x(factors(), matrix({2, 2}, {1, 2, -1, 0})))) {
    slopes.push_back(d.near / 0.5);
  }
  EXPECT_THAT(slopes, Pointwise(DoubleNear(1e-12), std::vector<double>{-1, 4, 5, -1, 0, -3}));
}

TEST_P(BuiltIn, RefusesCallsOnceCancelled) {
  const auto device = pool_.session(60);
  pool_.cancel();
  EXPECT_THROW(device->run(product_of(factors()), factors()), DeviceFailure);
}

INSTANTIATE_TEST_SUITE_P(Devices, BuiltIn, testing::Values("cpu", "reference"));

}  // namespace
}  // namespace opvet
