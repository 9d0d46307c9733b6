#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "tensor/dtype.hpp"
#include "tensor/shape.hpp"

// How the matrix units of GPUs add up products. docs/gpu-arithmetic.md has the sources of these figures.
namespace opvet {

// The values of a contract's key "arithmetic". `ieee` has no such units.
enum class MatrixUnits : std::uint8_t { ieee, volta, ampere, ada, hopper, blackwell, cdna2, cdna3 };

inline constexpr std::array<std::string_view, 8> kMatrixUnitsNames{"ieee",   "volta",     "ampere", "ada",
                                                                   "hopper", "blackwell", "cdna2",  "cdna3"};

inline std::string_view name_of(MatrixUnits units) { return kMatrixUnitsNames.at(static_cast<std::size_t>(units)); }

// One step aligns some products and the running sum to the largest of them, cuts each toward zero, and cuts their sum.
struct MatrixUnit {
  // The errors of a sum of so many terms, each as a share of the size of its running sum.
  // Of cutting the terms: one part goes with the excess of one sign among them, and the other is random.
  double one_sided_cuts(Index terms, double excess_of_signs) const;
  double random_cuts(Index terms) const;
  double cuts_of_sums(Index terms) const;

  Index block = 1;           // the products of one step
  int aligned_bits = 0;      // the fraction bits that each keeps; 0 for a unit that rounds as IEEE 754 does
  int kept_bits = 23;        // those of the step's sum
  double flushed_below = 0;  // a smaller operand counts as zero
};

// For operands of a half or float8 type, or of float32 for TF32. Nothing where they are added as on a CPU.
std::optional<MatrixUnit> matrix_unit(MatrixUnits units, DType operands);

struct GpuMatch {
  MatrixUnits units = MatrixUnits::ieee;
  bool is_known = true;  // else these are the units of the nearest known GPU
};

// From a name such as "sm_90" or "gfx942", which is empty for a device that is no GPU.
GpuMatch units_of_architecture(std::string_view architecture);

}  // namespace opvet
