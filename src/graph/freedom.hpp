#pragma once

#include <span>

#include "graph/op.hpp"

// The signs of the vectors of a decomposition are free; vector i of every output changes sign together.
namespace opvet {

// Entry `entry` of vector `vector` of matrix `matrix` of a packed tensor.
struct VectorLayout {
  VectorLayout(Vectors vectors, const Shape& shape);

  Index at(Index matrix, Index vector, Index entry) const {
    return matrix * count * length + (by_rows ? vector * length + entry : entry * count + vector);
  }

  bool by_rows;
  Index matrices;
  Index count;   // of vectors in a matrix
  Index length;  // of a vector
};

// The vectors of each matrix that every output has. Further ones are free to turn, and have no gradient.
Index paired_vectors(std::span<const Vectors> vectors, const std::vector<Shape>& shapes);

// For each matrix and paired vector: whether it points away from the anchor's, in the first output with vectors.
template <class Real>
std::vector<bool> opposed_vectors(std::span<const Vectors> vectors, const std::vector<Shape>& shapes,
                                  const std::vector<std::span<Real>>& outputs,
                                  const std::vector<std::span<const Real>>& anchors);

// Negates those vectors in every output.
template <class Real>
void negate_vectors(std::span<const Vectors> vectors, const std::vector<Shape>& shapes,
                    const std::vector<std::span<Real>>& outputs, const std::vector<bool>& opposed);

// Gives `movable`, in place, the signs that are nearest to `anchors`. All are float64; one without vectors may be
// absent.
void align_signs(std::span<const Vectors> vectors, Tensors& movable, const Tensors& anchors);

// Negates the vectors of `carried` wherever those of `from` and `to` have opposite signs.
void carry_signs(std::span<const Vectors> vectors, Tensors& carried, const Tensors& from, const Tensors& to);

}  // namespace opvet
