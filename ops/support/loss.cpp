#include "support/loss.hpp"

#include "support/describe.hpp"

namespace opvet {

Op entrywise_loss(Op op) {
  op.example = R"({"inputs": {"x": [4, 6], "label": [4, 6]}, "attrs": {"reduction": "mean"}})";
  op.inputs.insert(op.inputs.begin() + 1, {.name = "label",
                                           .differentiable = false,
                                           .fill = uniform(0, 1),
                                           .domain = kProbability,
                                           .specials = Specials::none});
  op.attrs = {reduction_attr()};
  op.is_loss = true;
  const bool is_weighted = op.inputs.size() > 2;
  op.shapes = [is_weighted](const Signature& s) -> Shapes {
    Shape shape = ranked(s, 1, "label", s.rank(0), s.rank(0));
    for (Index axis = 0; axis < s.rank(0); ++axis) {
      shape[axis] = merged(s.shape(0)[axis], shape[axis], fmt::format("sizes of x and label on axis {}", axis));
    }
    if (is_weighted && s.has(2)) require_broadcasts_to(s.shape(2), shape, "weight");
    return {s.attrs.text("reduction") == "none" ? shape : Shape()};
  };
  op.check_values = [name = op.name, inputs = op.inputs](const Signature&, const Tensors& in) {
    for (std::size_t i = 0; i < 2; ++i) require_within(in[i], inputs[i].domain, name, inputs[i].name);
  };
  op.draw = [is_weighted](Draw& draw) {
    const Shape shape = draw.shape("x", 0, 4);
    draw.input("x", shape);
    draw.input("label", shape);
    if (is_weighted) draw.input("weight", draw.broadcastable("weight", shape));
  };
  op.parallel_axes = [](const Signature& s, std::size_t /*input*/) {
    return leading_axes(s.attrs.text("reduction") == "none" ? s.rank(0) : 0);
  };
  return op;
}

}  // namespace opvet
