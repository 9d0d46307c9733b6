#include "graph/sameness.hpp"

#include <gtest/gtest.h>

#include "graph/var.hpp"

namespace opvet {
namespace {

struct ScaledSum {
  std::string name = "x";
  DType dtype = DType::float32;
  double factor = 2;
  Index axis = 0;
  std::string op = "mul";

  Graph graph() const {
    Graph graph;
    const Var x(graph, graph.add_input(name, {dtype, {3, 3}}));
    graph.results = {emit("sum", {emit(op, {x, constant(x, factor)})}, {{"axes", Shape{axis}}}).id()};
    return graph;
  }
};

TEST(Sameness, LeavesOnlyNamesAside) {
  const Graph plain = ScaledSum().graph();
  EXPECT_TRUE(is_same_function(plain, ScaledSum{.name = "y"}.graph()));
  for (const ScaledSum& other : {ScaledSum{.dtype = DType::float16}, {.factor = 3}, {.axis = 1}, {.op = "div"}})
    EXPECT_FALSE(is_same_function(plain, other.graph()));
  Graph earlier_result = plain;
  earlier_result.results = earlier_result.inputs;
  EXPECT_FALSE(is_same_function(plain, earlier_result));
}

TEST(Sameness, TwinsComeFromTheSameStepsOnTheSameInputs) {
  Graph graph;
  const Var x(graph, graph.add_input("x", {DType::float32, {3}}));
  const Var y(graph, graph.add_input("y", {DType::float32, {3}}));
  const auto step = [](Var input, double factor) {
    return emit("exp", {emit("mul", {input, constant(input, factor)})}).id();
  };
  const ValueIds made{step(x, 2), step(x, 2), step(x, 3), step(y, 2)};
  const ValueIds twins = first_twins(graph);
  EXPECT_EQ(twins[made[1]], made[0]);
  for (const ValueId own : {made[0], made[2], made[3]}) EXPECT_EQ(twins[own], own);
}

TEST(Sameness, AFactorOfOneAndAWiderDtypeLeaveATwin) {
  Graph graph;
  const Var x(graph, graph.add_input("x", {DType::float16, {3}}));
  const auto by = [](const std::string& op, Var input, double number) {
    return emit(op, {input, constant(input, number)});
  };
  const Var wide = emit("cast", {x}, {{"to", std::string("float32")}});
  const ValueIds same{by("mul", x, 1).id(), emit("mul", {constant(x, 1), x}).id(), by("div", wide, 1).id()};
  const ValueIds others{by("div", x, 2).id(),
                        by("add", x, 1).id(),
                        emit("div", {constant(x, 1), x}).id(),
                        emit("cast", {x}, {{"to", std::string("bfloat16")}}).id(),
                        emit("exp", {x}).id(),
                        emit("exp", {wide}).id()};
  const ValueIds twins = first_twins(graph);
  for (const ValueId value : same) EXPECT_EQ(twins[value], x.id());
  for (const ValueId value : others) EXPECT_EQ(twins[value], value);
}

}  // namespace
}  // namespace opvet
