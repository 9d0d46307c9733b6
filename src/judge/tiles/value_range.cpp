#include "judge/tiles/value_range.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/vectorize.hpp"
#include "oracle/error_paths.hpp"
#include "oracle/oracle.hpp"

namespace opvet {
namespace {

// Between both infinities there may be 0 · ∞.
ValueRange hull_of(std::initializer_list<double> ends) {
  if (std::ranges::any_of(ends, [](double end) { return std::isnan(end); })) return {};
  const auto [low, high] = std::minmax(ends);
  return low == -kInfinity && high == kInfinity ? ValueRange() : ValueRange{low, high};
}

// For a function that is monotonic in each argument.
template <class Function>
ValueRange at_corners(ValueRange x, ValueRange y, Function function) {
  return hull_of({function(x.low, y.low), function(x.low, y.high), function(x.high, y.low), function(x.high, y.high)});
}

double largest_size(ValueRange range) { return std::max(std::fabs(range.low), std::fabs(range.high)); }

OPVET_VECTORIZED bool lie_within(std::span<const double> values, ValueRange range) {
  Index outside = 0;
  for (const double value : values) outside += ((value >= range.low) & (value <= range.high)) != 0 ? 0 : 1;
  return outside == 0;
}

// The logic that makes a mask of other masks.
ValueRange range_of_integers(const Graph& lowered, Node node, std::span<const ValueRange> ranges) {
  Graph graph{.is_lowered_to_oracles = true};
  Tensors numbers;
  for (ValueId& input : node.inputs) {
    if (input == kAbsent) continue;
    const DType dtype = lowered.type_of(input).dtype;
    if (!is_integral(dtype) || ranges[input].low != ranges[input].high) return {};
    numbers.push_back(Tensor::filled(dtype, {}, ranges[input].low));
    input = graph.add_input("x", {dtype, {}});
  }
  for (ValueId& output : node.outputs) output = graph.add_value("y", TensorType{lowered.type_of(output).dtype, {}});
  graph.results = {node.outputs[0]};
  graph.nodes = {std::move(node)};
  return range_of(evaluate_exactly(graph, numbers)[0]);
}

}  // namespace

ValueRange range_of(const Tensor& tensor) {
  ValueRange range{kInfinity, -kInfinity};
  const bool has_nan = tensor.any_run([&](std::span<const double> values, Index /*first*/) {
    if (lie_within(values, range)) return false;
    for (const double value : values) range = {std::min(range.low, value), std::max(range.high, value)};
    return !lie_within(values, range);
  });
  return has_nan ? ValueRange() : hull_of({range.low, range.high});
}

ValueRange range_after(const Graph& lowered, const Node& node, std::span<const ValueRange> ranges) {
  static const std::set<std::string_view> kPickEntries{"max",   "reshape",      "transpose",
                                                       "slice", "prim.strided", "_broadcast_to"};
  const auto in = [&](std::size_t input) { return ranges[node.inputs[input]]; };
  const bool gives_floats = is_float(lowered.type_of(node.outputs[0]).dtype);
  const std::string& op = node.op;
  if (repeats_input(lowered, node) || kPickEntries.contains(op)) return in(0);
  if (op == "where" || op == "prim.where") {
    if (in(0).is_zero()) return in(2);
    if (in(0).low > 0) return in(1);
    return in(0).is_finite() ? hull_of({in(1).low, in(1).high, in(2).low, in(2).high}) : ValueRange();
  }
  if (!gives_floats) return op_of(node)->is_entrywise ? range_of_integers(lowered, node, ranges) : ValueRange();
  if (op == "cast" || op == "prim.convert") return in(0);
  if (op == "_deviation") return {0, 0};
  if (op == "add") return at_corners(in(0), in(1), std::plus());
  if (op == "sub") return at_corners(in(0), in(1), std::minus());
  if (op == "mul" && in(0).is_finite() && in(1).is_finite()) return at_corners(in(0), in(1), std::multiplies());
  const auto has_one_sign = [](ValueRange range) { return range.low > 0 || range.high < 0; };
  if (op == "mul" && has_one_sign(in(0)) && has_one_sign(in(1))) return at_corners(in(0), in(1), std::multiplies());
  if ((op == "div" || op == "_rescale") && has_one_sign(in(1))) return at_corners(in(0), in(1), std::divides());
  if (op == "neg") return hull_of({-in(0).low, -in(0).high});
  if (op == "exp") return hull_of({std::exp(in(0).low), std::exp(in(0).high)});
  if (op == "tanh") return hull_of({std::tanh(in(0).low), std::tanh(in(0).high)});
  if (op == "abs") return hull_of({0, in(0).low, in(0).high, largest_size(in(0))});
  if (op == "sum") {
    const double terms = static_cast<double>(count_of(lowered.type_of(node.inputs[0]).shape)) /
                         static_cast<double>(count_of(lowered.type_of(node.outputs[0]).shape));
    return hull_of({terms * in(0).low, terms * in(0).high});
  }
  if (op == "matmul" && in(0).is_finite() && in(1).is_finite()) {
    const Shape& x = lowered.type_of(node.inputs[0]).shape;
    const Index terms = x.end()[x.size() > 1 && signature_of(lowered, node).attrs.flag("transpose_x") ? -2 : -1];
    const double most = static_cast<double>(terms) * largest_size(in(0)) * largest_size(in(1));
    return hull_of({-most, most});
  }
  return {};
}

}  // namespace opvet
