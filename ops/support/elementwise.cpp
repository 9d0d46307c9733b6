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
  op.batches = true;
  return op;
}

}  // namespace opvet
