#include "support/linalg.hpp"

#include <cmath>

namespace opvet {
namespace {

void check_matrix(const std::string& op, const std::string& name, const Tensor& stack, const Needs& needs) {
  const std::vector<double> entries = stack.values();
  const Index rows = stack.shape().end()[-2];
  const Index columns = stack.shape().back();
  const bool is_triangular = needs.read == Structure::lower || needs.read == Structure::upper;
  for (Index at = 0; at < stack.count(); ++at) {
    const Index i = at / columns % rows;
    const Index j = at % columns;
    if ((needs.read == Structure::lower && j > i) || (needs.read == Structure::upper && j < i)) continue;
    const auto refuse = [&](std::string_view kind) {
      reject("/inputs/" + name, fmt::format("{} takes {} {}, not one with {} at {}", op, kind, name, entries[at],
                                            to_text(unravel(at, stack.shape()))));
    };
    if (!std::isfinite(entries[at])) refuse("a finite");
    if (is_triangular && i == j && entries[at] == 0) refuse("an invertible");
    if (needs.read >= Structure::symmetric && j < i) {
      // A product such as a·d·aᵀ is symmetric only up to rounding.
      const auto entry = [&](Index row, Index column) { return entries[at + (row - i) * columns + column - j]; };
      const double scale = std::fabs(entry(i, j)) + std::fabs(entry(i, i)) + std::fabs(entry(j, j));
      if (std::fabs(entry(i, j) - entry(j, i)) > 4 * unit_roundoff(stack.dtype()) * scale) refuse("a symmetric");
    }
  }
}

}  // namespace

Op on_matrices(Op op, std::size_t matrix_input, const std::function<Needs(const Attrs&)>& need) {
  for (Operand& input : op.inputs) input.specials = Specials::none;
  op.dtypes = {DType::float32, DType::float64};
  op.check_values = [=, name = op.name, input = op.inputs[matrix_input].name](const Signature& s, const Tensors& in) {
    check_matrix(name, input, in[matrix_input], need(s.attrs));
  };
  op.needs = [=](const Signature& s, std::size_t input) {
    Needs needs = input == matrix_input ? need(s.attrs) : Needs{Operand().fill};
    needs.is_matrix = input == matrix_input;
    return needs;
  };
  const bool is_system = op.inputs.size() == 2;
  if (!op.work) {
    op.work = [=](const Signature& s, const Shapes& out) {
      const auto n = static_cast<double>(s.shape(matrix_input).back());
      return is_system ? n * (matrix_count(out[0]) * n * n + 4.0 * count_of(out[0])) : 2 * n * count_of(s.shape(0));
    };
  }
  op.parallel_axes = [=, shapes = op.shapes](const Signature& s, std::size_t input) {
    if (!is_system) return leading_axes(s.rank(0) - 2);
    const Shape solution = shapes(s)[0];
    std::vector<ParallelAxis> axes = shared_axes(s.shape(input), solution, 2, 2);
    if (input != matrix_input) axes.push_back({s.rank(input) - 1, std::ssize(solution) - 1});
    return axes;
  };
  op.batches = true;
  return op;
}

Needs any_matrix(const Attrs& /*attrs*/) { return {Operand().fill}; }

Needs invertible_matrix(const Attrs& /*attrs*/) { return {.fill = {.condition = 10}, .invertible = true}; }

Needs triangular_matrix(const Attrs& attrs) {
  const Structure part = attrs.flag("upper") ? Structure::upper : Structure::lower;
  return {.fill = {.structure = part, .condition = 10}, .read = part, .invertible = true};
}

Index shorter_side(Index m, Index n) { return m == 0 || n == 0 ? 0 : std::min(m, n); }

Shape square_shape(const Signature& signature, std::size_t input, const std::string& name) {
  const Shape& shape = ranked(signature, input, name, 2);
  const Index size = merged(shape.end()[-2], shape.back(), "rows and columns in " + name);
  return joined(without_last(shape, 2), {size, size});
}

Shape solution_shape(const Shape& matrix, const Shape& right) {
  const Index size = merged(matrix.back(), right.end()[-2], "rows in the matrix and the right-hand side");
  return joined(broadcast(without_last(matrix, 2), without_last(right, 2)), {size, right.back()});
}

std::vector<Index> broadcast_matrices(const Shape& stack, const Shape& full) {
  const Shape batch = without_last(full, 2);
  return offsets_of(batch, broadcast_strides(without_last(stack, 2), batch));
}

void draw_square(Draw& draw) {
  const Index size = draw.size("n", 0);
  draw.input("x", joined(draw.shape("batch", 0, 2), {size, size}));
}

void draw_rectangular(Draw& draw) {
  const Shape matrix{draw.size("m", 0), draw.size("n", 0)};
  draw.input("x", joined(draw.shape("batch", 0, 2), matrix));
}

void draw_system(Draw& draw, const std::string& matrix, const std::string& right) {
  const Shapes batches = draw.broadcastables({matrix, right}, draw.shape("batch", 0, 2));
  const Index size = draw.size("n", 0);
  const Index columns = draw.size("columns", 0);
  draw.input(matrix, joined(batches[0], {size, size}));
  draw.input(right, joined(batches[1], {size, columns}));
}

}  // namespace opvet
