#include <cmath>

#include "graph/freedom.hpp"
#include "oracle/oracle.hpp"
#include "support/linalg.hpp"

namespace opvet {
namespace {

// Of each matrix: the largest sum of a column.
std::vector<double> one_norms(const Tensor& stack) {
  const Index rows = stack.shape().end()[-2];
  const Index columns = stack.shape().back();
  std::vector<double> norms(matrix_count(stack.shape()));
  for (Index column = 0; column < std::ssize(norms) * columns; ++column) {
    const Index matrix = column / columns;
    double sum = 0;
    for (Index i = 0; i < rows; ++i)
      sum += std::fabs(stack.entries<double>()[(matrix * rows + i) * columns + column % columns]);
    norms[matrix] = std::max(norms[matrix], sum);
  }
  return norms;
}

// A stack with entry(flat index of the matrix, i, j).
template <class Entry>
Tensor stack_of(const Shape& shape, Entry entry) {
  Tensor stack(DType::float64, shape);
  const Index rows = shape.end()[-2];
  const Index columns = shape.back();
  for (Index at = 0; at < stack.count(); ++at)
    stack.entries<double>()[at] = entry(at / columns / rows, at / columns % rows, at % columns);
  return stack;
}

double entry_of(const Tensor& stack, Index matrix, Index i, Index j) {
  return stack.entries<double>()[(matrix * stack.shape().end()[-2] + i) * stack.shape().back() + j];
}

}  // namespace

Tensor stack_product(const Tensor& a, const Tensor& b, bool transpose_a, bool transpose_b) {
  Graph graph;
  const ValueIds operands{graph.add_input("a", a.type()), graph.add_input("b", b.type())};
  graph.results =
      graph.add_op(*find_op("matmul"), operands, {{"transpose_x", transpose_a}, {"transpose_y", transpose_b}});
  return evaluate_exactly(graph, {a, b})[0];
}

Tensor stack_transpose(const Tensor& stack) {
  return stack_of(joined(without_last(stack.shape(), 2), {stack.shape().back(), stack.shape().end()[-2]}),
                  [&](Index matrix, Index i, Index j) { return entry_of(stack, matrix, j, i); });
}

Tensor stack_triangle(const Tensor& stack, bool upper) {
  return stack_of(stack.shape(), [&](Index matrix, Index i, Index j) {
    return (upper ? j >= i : j <= i) ? entry_of(stack, matrix, i, j) : 0;
  });
}

Tensor scaled_columns(const Tensor& stack, const Tensor& values) {
  const Index count = values.shape().back();
  return stack_of(joined(without_last(stack.shape(), 1), {count}), [&](Index matrix, Index i, Index j) {
    return entry_of(stack, matrix, i, j) * values.entries<double>()[matrix * count + j];
  });
}

Tensor leading_rows(const Tensor& stack, Index count) {
  return stack_of(joined(without_last(stack.shape(), 2), {count, stack.shape().back()}),
                  [&](Index matrix, Index i, Index j) { return entry_of(stack, matrix, i, j); });
}

Identity reconstruction(const Tensor& product, const Tensor& original) {
  std::vector<double> scales = one_norms(original);
  for (double& scale : scales)
    scale *= static_cast<double>(std::max(original.shape().end()[-2], original.shape().back()));
  return {"reconstruction", product, original, scales, true};
}

Identity orthogonality(const std::string& name, const Tensor& vectors, Vectors along) {
  const VectorLayout layout(along, vectors.shape());
  const Tensor gram = stack_product(vectors, vectors, !layout.by_rows, layout.by_rows);
  return {"orthogonality of " + name, gram,
          stack_of(gram.shape(), [](Index, Index i, Index j) { return i == j ? 1 : 0; }),
          std::vector<double>(layout.matrices, static_cast<double>(layout.length))};
}

Identity triangularity(const std::string& name, const Tensor& stack, bool upper) {
  return {"triangle of " + name, stack, stack_triangle(stack, upper), std::vector<double>(matrix_count(stack.shape()))};
}

Identity sortedness(const std::string& name, const Tensor& values, bool descending, double least) {
  const Index count = values.shape().back();
  const Tensor rows = values.reshaped(joined(without_last(values.shape(), 1), {1, count}));
  const Tensor in_order = stack_of(rows.shape(), [&](Index row, Index, Index j) {
    const double value = std::max(entry_of(rows, row, 0, j), least);
    const double before = j == 0 ? value : entry_of(rows, row, 0, j - 1);
    return descending ? std::min(value, before) : std::max(value, before);
  });
  return {"order of " + name, rows, in_order, std::vector<double>(matrix_count(rows.shape()))};
}

Identity residual(const Tensors& factors, const Tensor& solution, const Tensor& right, DType dtype) {
  const Shape& shape = solution.shape();
  const auto size = static_cast<double>(shape.end()[-2]);
  std::vector<double> scales = one_norms(solution);
  // A solution may underflow.
  for (double& scale : scales) scale = size * (scale + size * least_normal(dtype) / unit_roundoff(dtype));
  Tensor product = solution;
  for (auto factor = factors.rbegin(); factor != factors.rend(); ++factor) {
    product = stack_product(*factor, product);
    const std::vector<double> norms = one_norms(*factor);
    const std::vector<Index> source = broadcast_matrices(factor->shape(), shape);
    for (std::size_t i = 0; i < scales.size(); ++i) scales[i] *= norms[source[i]];
  }
  const std::vector<Index> source = broadcast_matrices(right.shape(), shape);
  return {"residual", product,
          stack_of(shape, [&](Index matrix, Index i, Index j) { return entry_of(right, source[matrix], i, j); }),
          scales, true};
}

}  // namespace opvet
