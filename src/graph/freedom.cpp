#include "graph/freedom.hpp"

#include <algorithm>

namespace opvet {

VectorLayout::VectorLayout(Vectors vectors, const Shape& shape)
    : by_rows(vectors == Vectors::rows),
      matrices(count_of(Shape(shape.begin(), shape.end() - 2))),
      count(shape[shape.size() - (by_rows ? 2 : 1)]),
      length(shape[shape.size() - (by_rows ? 1 : 2)]) {}

Index paired_vectors(std::span<const Vectors> vectors, const std::vector<Shape>& shapes) {
  Index paired = std::numeric_limits<Index>::max();
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    if (vectors[i] != Vectors::none) paired = std::min(paired, VectorLayout(vectors[i], shapes[i]).count);
  }
  return paired;
}

template <class Real>
std::vector<bool> opposed_vectors(std::span<const Vectors> vectors, const std::vector<Shape>& shapes,
                                  const std::vector<std::span<Real>>& outputs,
                                  const std::vector<std::span<const Real>>& anchors) {
  const auto lead = std::ranges::find_if(vectors, [](Vectors kind) { return kind != Vectors::none; }) - vectors.begin();
  if (lead == std::ssize(vectors)) return {};
  const VectorLayout layout(vectors[lead], shapes[lead]);
  const Index paired = paired_vectors(vectors, shapes);
  std::vector<bool> opposed;
  for (Index matrix = 0; matrix < layout.matrices; ++matrix) {
    for (Index vector = 0; vector < paired; ++vector) {
      Real dot = 0;
      for (Index entry = 0; entry < layout.length; ++entry) {
        const Index at = layout.at(matrix, vector, entry);
        dot += outputs[lead][at] * anchors[lead][at];
      }
      opposed.push_back(dot < 0);
    }
  }
  return opposed;
}

template <class Real>
void negate_vectors(std::span<const Vectors> vectors, const std::vector<Shape>& shapes,
                    const std::vector<std::span<Real>>& outputs, const std::vector<bool>& opposed) {
  const Index paired = paired_vectors(vectors, shapes);
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    if (vectors[i] == Vectors::none || outputs[i].empty()) continue;
    const VectorLayout layout(vectors[i], shapes[i]);
    for (Index pair = 0; pair < std::ssize(opposed); ++pair) {
      if (!opposed[pair]) continue;
      for (Index entry = 0; entry < layout.length; ++entry)
        outputs[i][layout.at(pair / paired, pair % paired, entry)] *= -1;
    }
  }
}

template std::vector<bool> opposed_vectors(std::span<const Vectors>, const std::vector<Shape>&,
                                           const std::vector<std::span<double>>&,
                                           const std::vector<std::span<const double>>&);
template std::vector<bool> opposed_vectors(std::span<const Vectors>, const std::vector<Shape>&,
                                           const std::vector<std::span<long double>>&,
                                           const std::vector<std::span<const long double>>&);
template void negate_vectors(std::span<const Vectors>, const std::vector<Shape>&, const std::vector<std::span<double>>&,
                             const std::vector<bool>&);
template void negate_vectors(std::span<const Vectors>, const std::vector<Shape>&,
                             const std::vector<std::span<long double>>&, const std::vector<bool>&);

void carry_signs(std::span<const Vectors> vectors, Tensors& carried, const Tensors& from, const Tensors& to) {
  std::vector<Shape> shapes(vectors.size());
  std::vector<std::span<double>> carried_entries(vectors.size());
  std::vector<std::span<double>> from_entries(vectors.size());
  std::vector<std::span<const double>> to_entries(vectors.size());
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    if (vectors[i] == Vectors::none) continue;
    shapes[i] = from[i].shape();
    if (carried[i]) carried_entries[i] = carried[i].entries<double>();
    from_entries[i] = Tensor(from[i]).entries<double>();
    to_entries[i] = to[i].entries<double>();
  }
  negate_vectors(vectors, shapes, carried_entries, opposed_vectors(vectors, shapes, from_entries, to_entries));
}

void align_signs(std::span<const Vectors> vectors, Tensors& movable, const Tensors& anchors) {
  carry_signs(vectors, movable, movable, anchors);
}

}  // namespace opvet
