#include <gmock/gmock.h>

#include <cmath>

#include "device/pool/worker_pool.hpp"

namespace opvet {
namespace {

constexpr double kStep = 0x1p-10;

// Of one op on drawn inputs, with drawn weights and one direction for each entry.
DifferenceRequest request_for(const std::string& name, const std::vector<Shape>& shapes, Index slot_count = 1) {
  const Op& op = *find_op(name);
  const Random random = Random(7).fork(name);
  DifferenceRequest request{.slot_count = slot_count, .extrapolate = true};
  for (int i = 0; i < std::ssize(shapes); ++i) {
    const TensorType type{DType::float64, shapes[i]};
    request.inputs.push_back(generate({.first = 0.5, .second = 2}, type, Layout::contiguous, random.fork(i)));
    request.graph.add_input(op.inputs[i].name, type);
    for (Index entry = 0; entry < count_of(type.shape); ++entry) request.directions.push_back({{i, entry, kStep}});
  }
  request.graph.results = request.graph.add_op(op, request.graph.inputs, {});
  const Tensors results = OracleDevice().run(request.graph, request.inputs);
  for (std::size_t i = 0; i < results.size(); ++i) {
    Projection projection{generate({}, results[i].type(), Layout::contiguous, random.fork("weights").fork(i))};
    projection.weights.entries<double>()[0] = 0;
    const Fill slots{Distribution::integers, 0, static_cast<double>(slot_count - 1)};
    if (slot_count > 1) projection.slots = generate(slots, {DType::int64, results[i].shape()}, {}, random.fork("slot"));
    if (!op.vectors.empty()) projection.vectors = op.vectors[i];
    if (projection.vectors != Vectors::none) projection.anchor = results[i];
    request.projections.push_back(projection);
  }
  return request;
}

std::vector<double> numbers_of(const Differences& differences) {
  std::vector<double> numbers;
  for (const Difference& d : differences) numbers.insert(numbers.end(), {d.near, d.far, d.jump});
  return numbers;
}

class CountedDevice : public Device {
 public:
  explicit CountedDevice(std::unique_ptr<Device> device) : device_(std::move(device)) {}

  Tensors run(const Graph& graph, const Tensors& inputs) override {
    ++runs;
    return device_->run(graph, inputs);
  }

  int runs = 0;

 private:
  std::unique_ptr<Device> device_;
};

// The batches that `cuda` uses run on any device with the built-in kernels.
class BothWays : public testing::Test {
 protected:
  Differences agreed(const DifferenceRequest& request) {
    OracleDevice oracle;
    Differences looped = differences_by_loop(oracle, request);
    EXPECT_THAT(numbers_of(differences_in_batches(cpu_, request)),
                testing::Pointwise(testing::NanSensitiveDoubleNear(1e-11), numbers_of(looped)));
    return looped;
  }

  WorkerPool pool_{parse_device_address("cpu"), 1};
  CountedDevice cpu_{pool_.session(60)};
};

TEST_F(BothWays, AgreeInOneBatch) {
  const std::vector<std::pair<std::string, std::vector<Shape>>> cases{
      {"matmul", {{2, 3, 4}, {4, 2}}},      {"svd", {{4, 3}}}, {"svd", {{2, 2, 5}}},
      {"cholesky_solve", {{3, 2}, {3, 3}}}, {"qr", {{4, 3}}},  {"det", {{2, 3, 3}}},
      {"div", {{3, 1}, {2, 1, 4}}},         {"tanh", {{2, 3}}}};
  for (const auto& [op, shapes] : cases) {
    for (const Index slot_count : {1, 3}) {
      SCOPED_TRACE(op);
      cpu_.runs = 0;
      agreed(request_for(op, shapes, slot_count));
      EXPECT_EQ(cpu_.runs, 1);
    }
  }
}

TEST_F(BothWays, AgreeWhereAnOpDoesNotBatch) {
  agreed(request_for("softmax", {{2, 3}}));
  agreed(request_for("matmul", {{3}, {3, 2}}));
}

TEST_F(BothWays, MeasureTheJumpAtAKink) {
  DifferenceRequest request = request_for("abs", {{1, 3}});
  request.inputs[0] = Tensor::from_values(DType::float64, {1, 3}, std::vector{kNaN, 0.0, -1.0});
  request.projections[0].weights = Tensor::from_values(DType::float64, {1, 3}, std::vector{0.0, 3.0, 5.0});
  EXPECT_THAT(numbers_of(agreed(request)), testing::ElementsAre(0, 0, 0, 0, 0, 6 * kStep, -5 * kStep, -5 * kStep, 0));
}

TEST_F(BothWays, GiveNaNOnlyWhereAMoveIsRefused) {
  DifferenceRequest request = request_for("cholesky", {{2, 2}});
  request.inputs[0] = Tensor::from_values(DType::float64, {2, 2}, std::vector{1.0, 0.0, 0.0, kStep});
  request.directions = {{{0, 0, kStep}}, {{0, 3, kStep}}, {{0, 3, kStep / 8}}};
  const Differences differences = agreed(request);
  EXPECT_TRUE(std::isnan(differences[1].near));
  EXPECT_TRUE(std::isfinite(differences[0].near) && std::isfinite(differences[2].near));
}

TEST(SplitDifferences, HaveTheSameBitsOnAnyNumberOfWorkers) {
  const DifferenceRequest request = request_for("svd", {{20, 16}}, 2);
  WorkerPool alone(parse_device_address("cpu"), 1);
  WorkerPool several(parse_device_address("cpu"), 3);
  {
    // Started workers are always borrowed, however long a start takes.
    const std::array sessions{several.session(60), several.session(60), several.session(60)};
    for (const auto& session : sessions) session->run(request.graph, request.inputs);
  }
  EXPECT_EQ(numbers_of(several.session(60)->differences(request)), numbers_of(alone.session(60)->differences(request)));
}

// Sizes on either side of a page and of a packet, from where a message goes through shared memory.
TEST(Messages, CarryTensorsOfAnySize) {
  WorkerPool pool(parse_device_address("cpu"), 1);
  const auto device = pool.session(60);
  Random random(3);
  for (int round = 0; round < 200; ++round) {
    Graph graph;
    Tensors inputs;
    for (int i = 0; i < 4; ++i) {
      const Index size = std::array<Index, 4>{40, 1024, 8192, 16384}.at(random.bits() % 4) - random.bits() % 41;
      inputs.push_back(generate({}, {DType::float32, {size}}, Layout::contiguous, random.fork(4 * round + i)));
      graph.add_input("x" + std::to_string(i), inputs.back().type());
    }
    graph.results = graph.inputs;
    ASSERT_TRUE(std::ranges::equal(device->run(graph, inputs), inputs, &Tensor::same_bits)) << round;
  }
}

}  // namespace
}  // namespace opvet
