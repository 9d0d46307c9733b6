#include "check/differences/slices.hpp"

#include <algorithm>

namespace opvet {
namespace {

std::vector<ParallelAxis> parallel_axes_of(const Graph& graph, const Variable& variable) {
  if (!variable.measured_axes.empty()) return variable.measured_axes;
  const Node& node = graph.nodes.back();
  const ValueId input = graph.inputs[variable.place];
  if (graph.nodes.size() > 1 || op_of(node) == nullptr || !op_of(node)->parallel_axes ||
      graph.results != node.outputs || std::ranges::count(node.inputs, input) != 1) {
    return {};
  }
  return op_of(node)->parallel_axes(signature_of(graph, node),
                                    std::ranges::find(node.inputs, input) - node.inputs.begin());
}

Shape slice_shape(const Graph& graph, const Variable& variable) {
  Shape shape = variable.values.shape();
  for (const ParallelAxis& axis : parallel_axes_of(graph, variable)) shape[axis.input_axis] = 1;
  return shape;
}

}  // namespace

Index slice_length(const Trial& trial, const Variable& variable) {
  return count_of(slice_shape(trial.spec.graph, variable));
}

Slices::Slices(Trial& trial, const Variable& variable) : length_(slice_length(trial, variable)) {
  const Shape& shape = variable.values.shape();
  const std::vector<ParallelAxis> axes = parallel_axes_of(trial.spec.graph, variable);
  Shape strides(shape.size());
  for (const ParallelAxis& axis : axes) {
    strides[axis.input_axis] = count_;
    count_ *= std::max<Index>(shape[axis.input_axis], 1);
  }
  slices_ = offsets_of(shape, strides);
  places_ = offsets_of(shape, broadcast_strides(slice_shape(trial.spec.graph, variable), shape));
  if (count_ == 1) return;
  for (const Tensor& output : trial.outputs()) {
    Shape output_strides(output.shape().size());
    for (const ParallelAxis& axis : axes) output_strides[axis.output_axis] = strides[axis.input_axis];
    Tensor& slots = slots_.emplace_back(DType::int64, output.shape());
    std::ranges::copy(offsets_of(output.shape(), output_strides), slots.entries<Index>().begin());
  }
}

}  // namespace opvet
