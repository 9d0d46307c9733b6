#include "support/elementwise.hpp"

#include "support/describe.hpp"

namespace opvet {

Op elementwise(Op op, const std::function<Var(Var x, Var out, Var d_out)>& gradient) {
  if (op.inputs.empty()) op.inputs = {{"x"}};
  if (op.example.empty()) op.example = R"({"inputs": {"x": [3, 5]}})";
  op.shapes = shape_of_first;
  op.draw = [](Draw& draw) { draw.input("x", draw.shape("x", 0, 4)); };
  if (gradient) op.rule = [gradient](const Backward& b) -> Vars { return {gradient(b.in[0], b.out[0], b.d_out[0])}; };
  op.parallel_axes = [](const Signature& s, std::size_t /*input*/) { return leading_axes(s.rank(0)); };
  op.batches = op.is_entrywise = true;
  return op;
}

Shapes broadcast_all(const Signature& s) {
  Shape shape;
  for (const auto& input : s.inputs) shape = broadcast(shape, input->shape);
  return {shape};
}

Op broadcasting(Op op) {
  if (op.inputs.empty()) op.inputs = {{"x"}, {"y"}};
  if (op.example.empty()) op.example = R"({"inputs": {"x": [3, 5], "y": [5]}})";
  op.shapes = broadcast_all;
  op.draw = [inputs = op.inputs](Draw& draw) {
    std::vector<std::string> names(inputs.size());
    std::ranges::transform(inputs, names.begin(), &Operand::name);
    const Shapes shapes = draw.broadcastables(names, draw.shape("out", 0, 4));
    for (std::size_t i = 0; i < names.size(); ++i) draw.input(names[i], shapes[i]);
  };
  op.parallel_axes = [](const Signature& s, std::size_t input) {
    return shared_axes(s.shape(input), broadcast_all(s)[0]);
  };
  op.batches = op.is_entrywise = true;
  if (!op.rule) return op;
  op.rule = [rule = op.rule](const Backward& b) {
    Vars gradients = rule(b);
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i]) gradients[i] = sum_to(gradients[i], b.in[i].shape());
    }
    return gradients;
  };
  return op;
}

std::vector<Index> same_entries(const Signature& s) { return offsets_of({count_of(s.shape(0))}, {1}); }

std::vector<Index> broadcast_entries(const Signature& s) {
  const Shape shape = broadcast_all(s)[0];
  return offsets_of(shape, broadcast_strides(s.shape(0), shape));
}

}  // namespace opvet
