#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "graph/op.hpp"

// The language of formulas and derivative rules: each function adds nodes to the graph of its operands.
namespace opvet {

// A value of a graph that is being built. A default-constructed one is absent.
class Var {
 public:
  Var() = default;
  Var(Graph& graph, ValueId id) : graph_(&graph), id_(id) {}

  explicit operator bool() const { return id_ != kAbsent; }
  Graph& graph() const { return *graph_; }
  ValueId id() const { return id_; }
  DType dtype() const { return graph_->type_of(id_).dtype; }
  Shape shape() const { return graph_->type_of(id_).shape; }
  Index rank() const { return std::ssize(graph_->type_of(id_).shape); }
  Index size(Index axis) const { return graph_->type_of(id_).shape.at(axis < 0 ? axis + rank() : axis); }
  Index count() const { return count_of(graph_->type_of(id_).shape); }

 private:
  Graph* graph_ = nullptr;
  ValueId id_ = kAbsent;
};

using Vars = std::vector<Var>;

// What a formula gets.
struct Forward {
  Vars in;
  Attrs attrs;
  Shape shape;  // of the output
};

// What a derivative rule gets. Gradients that nobody needs are pruned, so a rule may build them all.
struct Backward {
  Vars in;
  Vars out;
  Vars d_out;  // absent for an output that has no cotangent; at least one has
  Attrs attrs;
};

Vars emit_all(std::string_view op, const Vars& inputs, const Attrs& attrs = {});
Var emit(std::string_view op, const Vars& inputs, const Attrs& attrs = {});

// A float `values` takes the dtype of `like`, and the oracle reads it unrounded.
Var constant(Var like, const Tensor& values);
Var constant(Var like, double value);
Var filled(Var like, const Shape& shape, double value);

Var operator+(Var x, Var y);
Var operator-(Var x, Var y);
Var operator*(Var x, Var y);
Var operator/(Var x, Var y);
Var operator-(Var x);
inline Var operator+(double x, Var y) { return constant(y, x) + y; }
inline Var operator-(double x, Var y) { return constant(y, x) - y; }
inline Var operator*(double x, Var y) { return constant(y, x) * y; }
inline Var operator/(double x, Var y) { return constant(y, x) / y; }
inline Var operator/(Var x, double y) { return x / constant(x, y); }
// x + y, where either may be absent.
Var plus(Var x, Var y);

// These add nothing where they would change nothing.
Var cast(Var x, DType dtype);
Var reshape(Var x, const Shape& shape);
Var broadcast_to(Var x, const Shape& shape);
// Sums over the axes along which `shape` was broadcast to x's.
Var sum_to(Var x, const Shape& shape);

}  // namespace opvet
