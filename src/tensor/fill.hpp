#pragma once

#include <optional>

#include "base/random.hpp"
#include "tensor/tensor.hpp"

namespace opvet {

enum class Distribution : std::uint8_t { uniform, normal, integers, constant, offsets };
enum class Structure : std::uint8_t { general, lower, upper, symmetric, spd };

inline constexpr std::array<std::string_view, 5> kDistributionNames{"uniform", "normal", "integers", "constant",
                                                                    "offsets"};
inline constexpr std::array<std::string_view, 5> kStructureNames{"general", "lower", "upper", "symmetric", "spd"};

// How to make up a tensor's values.
struct Fill {
  Distribution distribution = Distribution::uniform;
  double first = -1;  // low, mean, or the constant
  double second = 1;  // high, or standard deviation. Offsets rise from `first` to this, along the last axis
  Structure structure = Structure::general;
  std::optional<double> condition;  // of each matrix, in the 2-norm
  bool is_unique = false;           // no integer repeats
};

// The least finite value of a float dtype that is not below `bound`, if there is one.
double round_up_to(DType dtype, double bound);

// The same bits on every machine: no libm, BLAS or fused multiply-add. Values are drawn in float64 and rounded once.
// The result carries `layout`; under `broadcast` its first axis repeats. Throws InputError for too few unique values.
Tensor generate(const Fill& fill, const TensorType& type, Layout layout, Random random);

// Of Random::away_from_zero, in row-major order.
Tensor away_from_zero(const TensorType& type, const Random& random);

// Gives the matrices of existing values a structure and a condition number, as `generate` does after drawing.
// With a condition, or for spd, only the scale of the values stays: each matrix gets a 2-norm between half their
// largest magnitude and all of it. Throws InputError for a shape that cannot have the structure.
Tensor impose_structure(const Tensor& values, Structure structure, std::optional<double> condition, Random random);

// `values` with that layout; under `broadcast`, every slice of the first axis becomes the first one.
Tensor lay_out(const Tensor& values, Layout layout);

}  // namespace opvet
