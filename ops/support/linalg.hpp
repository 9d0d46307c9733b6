#pragma once

#include "graph/identity.hpp"
#include "oracle/oracle_call.hpp"
#include "support/describe.hpp"

// Pieces of the descriptions of linear algebra.
namespace opvet {

// Completes an op on stacks of matrices, in float32 and float64. `need` describes the matrix at `matrix_input`, which
// must be finite where it is read; another input is a right-hand side.
Op on_matrices(Op op, std::size_t matrix_input, const std::function<Needs(const Attrs&)>& need);

Needs any_matrix(const Attrs& attrs);
Needs invertible_matrix(const Attrs& attrs);
Needs triangular_matrix(const Attrs& attrs);  // by the attribute `upper`

inline Index matrix_count(const Shape& stack) { return count_of(without_last(stack, 2)); }
Index shorter_side(Index m, Index n);  // either may be unknown
// The shape of an input that is a stack of square matrices.
Shape square_shape(const Signature& signature, std::size_t input, const std::string& name);
// The solution's shape, for a square matrix and a right-hand side.
Shape solution_shape(const Shape& matrix, const Shape& right);
// For each matrix of `full`, the one of `stack` that is broadcast to it.
std::vector<Index> broadcast_matrices(const Shape& stack, const Shape& full);

void draw_square(Draw& draw);
void draw_rectangular(Draw& draw);
void draw_system(Draw& draw, const std::string& matrix, const std::string& right);

// A matrix that has no factorisation is an error of the case; in a sample it leaves the outputs undecided.
template <class Real>
void refuse_matrix(OracleCall<Real>& call, Index which, const std::string& message) {
  if (call.pass == Pass::value || call.pass == Pass::exact) reject("/inputs", message);
  const std::size_t matrices =
      call.signature.inputs.size() == 1 ? matrix_count(call.shape(0)) : matrix_count(call.shapes[0]);
  for (const std::span<Real> output : call.out) {
    std::fill_n(output.begin() + which * (output.size() / matrices), output.size() / matrices, kNaN);
  }
}

// Identities, on float64 stacks.
Tensor stack_product(const Tensor& a, const Tensor& b, bool transpose_a = false, bool transpose_b = false);
Tensor stack_transpose(const Tensor& stack);
// Each matrix's entries in the triangle, and zeros elsewhere.
Tensor stack_triangle(const Tensor& stack, bool upper);
// The first values.shape().back() columns of each matrix, each times its value.
Tensor scaled_columns(const Tensor& stack, const Tensor& values);
Tensor leading_rows(const Tensor& stack, Index count);
// ‖product − original‖₁ / (max(m, n) ‖original‖₁ ε)
Identity reconstruction(const Tensor& product, const Tensor& original);
// ‖QᵀQ − I‖₁ / (length of a vector · ε)
Identity orthogonality(const std::string& name, const Tensor& vectors, Vectors along);
Identity triangularity(const std::string& name, const Tensor& stack, bool upper);
// No value of a row is out of order, nor below `least`.
Identity sortedness(const std::string& name, const Tensor& values, bool descending, double least);
// ‖A · solution − right‖₁ / (n ‖A‖₁ ‖solution‖₁ ε), where A is the product of `factors`.
Identity residual(const Tensors& factors, const Tensor& solution, const Tensor& right, DType dtype);

}  // namespace opvet
