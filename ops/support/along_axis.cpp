#include "support/along_axis.hpp"

#include "support/describe.hpp"

namespace opvet {

Op along_axis(Op op) {
  op.example = R"({"inputs": {"x": [3, 5]}, "attrs": {"axis": -1}})";
  op.inputs = {{"x"}};
  op.attrs = {integer_attr("axis", -1)};
  op.shapes = [](const Signature& s) {
    axis_index(s.attrs.integer("axis"), s.rank(0));
    return shape_of_first(s);
  };
  op.draw = [](Draw& draw) {
    const Shape shape = draw.shape("x", 1, 4);
    draw.input("x", shape);
    draw.attrs().set("axis", draw.axis("axis", std::ssize(shape)));
  };
  op.parallel_axes = [](const Signature& s, std::size_t /*input*/) {
    std::vector<ParallelAxis> axes = leading_axes(s.rank(0));
    axes.erase(axes.begin() + axis_index(s.attrs.integer("axis"), s.rank(0)));
    return axes;
  };
  return op;
}

}  // namespace opvet
