#include "graph/var.hpp"

#include <algorithm>

namespace opvet {

Vars emit_all(std::string_view op, const Vars& inputs, const Attrs& attrs) {
  const Op* found = find_op(op);
  if (found == nullptr) throw std::logic_error("no op " + std::string(op));
  Graph& graph = inputs.at(0).graph();
  ValueIds ids(inputs.size());
  std::ranges::transform(inputs, ids.begin(), &Var::id);
  Vars outputs;
  for (const ValueId output : graph.add_op(*found, std::move(ids), attrs)) outputs.emplace_back(graph, output);
  return outputs;
}

Var emit(std::string_view op, const Vars& inputs, const Attrs& attrs) { return emit_all(op, inputs, attrs)[0]; }

Var constant(Var like, const Tensor& values) {
  Graph& graph = like.graph();
  const DType dtype = is_float(values.dtype()) ? like.dtype() : values.dtype();
  return {graph, graph.add_constant("constant", dtype, values)};
}

Var constant(Var like, double value) { return constant(like, Tensor::filled(DType::float64, {}, value)); }

Var filled(Var like, const Shape& shape, double value) { return broadcast_to(constant(like, value), shape); }

Var operator+(Var x, Var y) { return emit("add", {x, y}); }
Var operator-(Var x, Var y) { return emit("sub", {x, y}); }
Var operator*(Var x, Var y) { return emit("mul", {x, y}); }
Var operator/(Var x, Var y) { return emit("div", {x, y}); }
Var operator-(Var x) { return emit("neg", {x}); }

Var plus(Var x, Var y) {
  if (x && y) return x + y;
  return x ? x : y;
}

Var cast(Var x, DType dtype) {
  return x.dtype() == dtype ? x : emit("cast", {x}, {{"to", std::string(name_of(dtype))}});
}

Var reshape(Var x, const Shape& shape) { return x.shape() == shape ? x : emit("reshape", {x}, {{"shape", shape}}); }

Var broadcast_to(Var x, const Shape& shape) {
  return x.shape() == shape ? x : emit("_broadcast_to", {x}, {{"shape", shape}});
}

Var sum_to(Var x, const Shape& shape) {
  const Index missing = x.rank() - std::ssize(shape);
  Shape axes;
  for (Index axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) != (axis < missing ? 1 : shape[axis - missing])) axes.push_back(axis);
  }
  return reshape(axes.empty() ? x : emit("sum", {x}, {{"axes", axes}}), shape);
}

}  // namespace opvet
