#include <algorithm>
#include <array>
#include <utility>

#include "device/device.hpp"
#include "device/differences.hpp"
#include "graph/freedom.hpp"
#include "graph/var.hpp"

namespace opvet {
namespace {

// Of the inputs and outputs of one batch. Its other values take a few times as much.
constexpr Index kMostBatchEntries = Index{1} << 23;
constexpr std::array<double, 4> kMultiples{1, -1, 2, -2};

Index multiples_of(const DifferenceRequest& request) { return request.extrapolate ? 4 : 2; }

// [rows, 1, ..., 1, shape...], with `rank` axes after the first.
Shape with_rows(Index rows, Shape shape, std::size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  shape.insert(shape.begin(), rows);
  return shape;
}

Var slice_of(Var x, Index axis, Index start, Index end) {
  return emit("slice", {x}, {{"axes", Shape{axis}}, {"starts", Shape{start}}, {"ends", Shape{end}}});
}

// The graph that measures some directions at once, with its inputs. Row 0 of the batch is x itself, so that all rows
// come from the same routine; then come the directions, once for each multiple.
class DifferenceBatch {
 public:
  DifferenceBatch(const DifferenceRequest& request, Directions directions)
      : request_(request), directions_(directions), rows_(1 + multiples_of(request) * std::ssize(directions)) {}

  // One for each result of the request. Nothing if the op does not keep the rows apart.
  std::optional<Vars> evaluate() {
    const Graph& graph = request_.graph;
    const Node& node = graph.nodes[0];
    const Vars moved = moved_inputs();
    Vars operands;
    for (const ValueId id : node.inputs) {
      operands.push_back(id == kAbsent ? Var() : moved.at(std::ranges::find(graph.inputs, id) - graph.inputs.begin()));
    }
    const Vars outputs = emit_all(node.op, operands, node.attrs);
    Vars results;
    for (const ValueId id : graph.results) {
      const std::size_t place = std::ranges::find(node.outputs, id) - node.outputs.begin();
      const Shape& shape = graph.type_of(id).shape;
      if (place == outputs.size() || outputs[place].shape() != with_rows(rows_, shape, shape.size())) return {};
      results.push_back(cast(outputs[place], DType::float64));
    }
    return results;
  }

  void measure(Device& device, std::span<Difference> differences) {
    Vars results = evaluate().value();
    align_rows(results);
    std::array<Var, 3> sums;
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (request_.projections[i].weights) project(results[i], request_.projections[i], sums);
    }
    for (const Var sum : sums) {
      if (sum) graph_.results.push_back(sum.id());
    }
    const Tensors values = device.run(graph_, inputs_);
    for (std::size_t i = 0; i < differences.size() && !values.empty(); ++i) {
      differences[i].near = values[0].entries<double>()[i] / 2;
      if (!request_.extrapolate) continue;
      differences[i].far = values[1].entries<double>()[i] / 4;
      differences[i].jump = values[2].entries<double>()[i];
    }
  }

 private:
  Var input(const Tensor& tensor) {
    inputs_.push_back(tensor);
    return {graph_, graph_.add_input("input" + std::to_string(inputs_.size()), tensor.type())};
  }

  Var number(double value) { return input(Tensor::filled(DType::float64, {}, value)); }

  Vars moved_inputs() {
    std::size_t rank = 0;
    for (const Tensor& x : request_.inputs) rank = std::max(rank, x.shape().size());
    Vars moved;
    for (std::size_t i = 0; i < request_.inputs.size(); ++i) {
      const Tensor& x = request_.inputs[i];
      const Shape shape = with_rows(rows_, x.shape(), rank);
      const Var steps = steps_of(i, shape);
      moved.push_back(steps ? cast(input(x.cast(DType::float64)) + steps, x.dtype()) : broadcast_to(input(x), shape));
    }
    return moved;
  }

  // Absent for an input that never moves.
  Var steps_of(std::size_t moved, const Shape& shape) {
    const Index count = request_.inputs[moved].count();
    std::vector<double> places;
    std::vector<double> steps;
    for (Index row = 1; row < rows_; ++row) {
      for (const Move& move : directions_[(row - 1) % directions_.size()]) {
        if (std::cmp_not_equal(move.input, moved)) continue;
        places.push_back(static_cast<double>(row * count + move.entry));
        steps.push_back(kMultiples[(row - 1) / directions_.size()] * move.step);
      }
    }
    if (steps.empty()) return {};
    const Vars sparse{input(Tensor::from_values(DType::float64, {std::ssize(steps)}, steps)),
                      input(Tensor::from_values(DType::int64, {std::ssize(places)}, places))};
    return reshape(emit("_scatter_add", sparse, {{"axis", Index{0}}, {"size", rows_ * count}}), shape);
  }

  // As align_signs does, for every row.
  void align_rows(Vars& results) {
    std::vector<Vectors> vectors;
    std::vector<Shape> shapes;
    for (std::size_t i = 0; i < results.size(); ++i) {
      vectors.push_back(request_.projections[i].vectors);
      shapes.push_back(results[i].shape());
    }
    const Index paired = paired_vectors(vectors, shapes);
    Var signs;  // [rows, ..., paired]
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (vectors[i] == Vectors::none) continue;
      const VectorLayout layout(vectors[i], shapes[i]);
      const Index along = layout.by_rows ? -1 : -2;
      if (!signs) {
        const Var dots = emit("sum", {results[i] * input(request_.projections[i].anchor)}, {{"axes", Shape{along}}});
        const Var opposed = emit("_exceeds", {number(0), slice_of(dots, -1, 0, paired)}, {{"tie", 0.0}});
        signs = number(1) - number(2) * opposed;
      }
      Shape shape = signs.shape();
      shape.back() = layout.count - paired;
      const Var all_signs = emit("concat", {signs, broadcast_to(number(1), shape)}, {{"axis", Index{-1}}});
      shapes[i].end()[along] = 1;
      results[i] = results[i] * reshape(all_signs, shapes[i]);
    }
  }

  // Adds to the sums of near, far and jump, each [directions, slots]. The first two are still to be divided.
  void project(Var result, const Projection& projection, std::array<Var, 3>& sums) {
    const Index count = projection.weights.count();
    const Var flat = reshape(result, {rows_, count});
    const Var base = slice_of(flat, 0, 0, 1);
    Vars f;
    for (Index row = 1; row < rows_; row += std::ssize(directions_)) {
      f.push_back(slice_of(flat, 0, row, row + std::ssize(directions_)) - base);
    }
    const Tensor weights = projection.weights.reshaped({count});
    sums[0] = plus(sums[0], sum_by_slot(weighted(f[0] - f[1], weights), projection));
    if (!request_.extrapolate) return;
    sums[1] = plus(sums[1], sum_by_slot(weighted(f[2] - f[3], weights), projection));
    const Var jumps = number(2) * (f[0] + f[1]) - (f[2] + f[3]) / number(2);
    sums[2] = plus(sums[2], sum_by_slot(emit("abs", {weighted(jumps, weights)}), projection));
  }

  Var weighted(Var changes, const Tensor& weights) {
    const Var terms = changes * input(weights);
    if (std::ranges::count(weights.entries<double>(), 0.0) == 0) return terms;
    return emit("where", {input(weights.cast(DType::boolean)), terms, number(0)});
  }

  Var sum_by_slot(Var terms, const Projection& projection) {
    Tensor slots = projection.slots;
    if (!slots) {
      terms = emit("sum", {terms}, {{"axes", Shape{1}}, {"keepdims", true}});
      if (request_.slot_count == 1) return terms;
      slots = Tensor(DType::int64, {1});
    }
    return emit("_scatter_add", {terms, input(slots.reshaped({slots.count()}))},
                {{"axis", Index{1}}, {"size", request_.slot_count}});
  }

  const DifferenceRequest& request_;
  Directions directions_;
  Index rows_;
  Graph graph_;
  Tensors inputs_;
};

bool can_batch(const DifferenceRequest& request) {
  const Op* op = request.graph.nodes.size() == 1 ? op_of(request.graph.nodes[0]) : nullptr;
  const auto is_matrices = [](const Tensor& x) { return x.shape().size() >= 2 && x.count() > 0; };
  return op != nullptr && op->batches && !request.directions.empty() &&
         std::ranges::all_of(request.inputs, is_matrices) &&
         DifferenceBatch(request, Directions(request.directions).first(1)).evaluate();
}

std::size_t directions_in_a_batch(const DifferenceRequest& request) {
  Index entries = request.slot_count;
  for (const Tensor& x : request.inputs) entries += x.count();
  for (const ValueId id : request.graph.nodes[0].outputs) entries += count_of(request.graph.type_of(id).shape);
  return std::max(kMostBatchEntries / entries / multiples_of(request), Index{1});
}

// Halves a batch that is too large, or in which the kernel refuses a row, until the refused directions stand alone.
void measure_in_halves(Device& device, const DifferenceRequest& request, Directions directions,
                       std::span<Difference> differences) {
  if (directions.size() <= directions_in_a_batch(request)) {
    try {
      return DifferenceBatch(request, directions).measure(device, differences);
    } catch (const DeviceFailure& failure) {
      if (failure.fault != Fault::exception) throw;
    }
    device.run(request.graph, request.inputs);  // throws if no move is to blame
    if (directions.size() == 1) {
      std::ranges::fill(differences, Difference{kNaN, kNaN, kNaN});
      return;
    }
  }
  const std::size_t half = directions.size() / 2;
  measure_in_halves(device, request, directions.first(half), differences.first(half * request.slot_count));
  measure_in_halves(device, request, directions.subspan(half), differences.subspan(half * request.slot_count));
}

}  // namespace

Differences differences_in_batches(Device& device, const DifferenceRequest& request) {
  if (!can_batch(request)) return differences_by_loop(device, request);
  Differences differences(request.directions.size() * request.slot_count);
  measure_in_halves(device, request, request.directions, differences);
  return differences;
}

}  // namespace opvet
