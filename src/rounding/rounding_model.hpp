#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <string_view>

#include "graph/graph.hpp"
#include "rounding/matrix_units.hpp"

namespace opvet {

// The precision that a kernel may work in, where that is less than its dtype's. From fine to coarse.
enum class Compute : std::uint8_t { native, tf32, float16, bfloat16 };

inline constexpr std::array<std::string_view, 4> kComputeNames{"native", "tf32", "float16", "bfloat16"};

inline std::string_view name_of(Compute compute) { return kComputeNames.at(static_cast<std::size_t>(compute)); }

// What the kernel of one op trades for speed.
struct Precision {
  bool operator==(const Precision&) const = default;

  Compute compute = Compute::native;
  Index partial_sums = 0;  // so many parts of a sum may be rounded to the result's half type
};

// What a kernel does with a value beyond either end of its type's normal range.
enum class RangeOutcome : std::uint8_t {
  any,      // noise covers small effects, and an entry that such a value decides is undecided
  kept,     // it holds the value in a wider type
  rounded,  // as IEEE 754 does: to an infinity, a subnormal number or zero
  flushed,  // likewise, but subnormal numbers become zero, also among the inputs
};

// The ends of a type's range, as one outcome treats them.
struct RangeLimits {
  double vanishing = 0;  // a smaller value becomes zero
  double largest = std::numeric_limits<double>::infinity();

  template <class Real>
  Real applied_to(Real value) const {
    if (std::fabs(value) > largest) return value * std::numeric_limits<Real>::infinity();
    return std::fabs(value) < vanishing ? value * 0 : value;
  }
};

RangeLimits range_limits(DType dtype, RangeOutcome outcome, bool may_flush);

// The arithmetic that a right kernel may use for one node.
struct Arithmetic {
  // The noise that stored partial sums add to a sum of so many terms, as a share of ‖terms‖₂ + max |prefix sum|.
  double noise_of_parts(Index terms) const;
  // Whole numbers whose magnitudes add up to no more than this have an exact sum, in any order.
  double largest_exact_sum() const;

  double unit;        // c, the unit roundoff of the compute type
  double tiny;        // the error of an underflow: its least normal number, unless `outcome` says otherwise
  double largest;     // what is larger makes an entry undecided: its largest finite number, or likewise
  bool tf32;          // matrix products may round their operands to 11 bits
  double deviations;  // RoundingModel::deviations
  RangeOutcome outcome = RangeOutcome::any;
  RangeLimits limits;                     // of the compute type
  bool is_lower_bound = false;            // an oracle may leave out any part of an error that is costly to work out
  bool is_negligible = false;             // and all errors of the compute type, since the results are much coarser
  std::optional<MatrixUnit> matrix_unit;  // that adds up a product
  Index partial_sums = 0;
  double unit_of_parts = 0;  // the unit roundoff of the type that those are stored in
};

// A tolerance that the user gives in place of the model's: |actual − expected| ≤ atol + rtol·|expected|
struct Bound {
  double rtol = 0;
  double atol = 0;
};

// What a comparison grants beyond the errors of rounding.
struct Leniency {
  double extra_rms = 0;              // this share of the tensor's rms is added to each allowed error
  bool leaves_nan = false;           // any answer passes where the exact value is NaN
  bool leaves_out_of_range = false;  // likewise where it is a number beyond the dtype's range
};

// How a right kernel may round. The oracle, the measured tolerance and the residual checks all read the case's model,
// so a promise of the kernel's author changes it here and nowhere else.
//
//   allowed = deviations · σ + result_roundings · u · |expected| + least_error(dtype)
//
// σ is the spread that rounding gives an entry, and u the unit roundoff of the result's dtype.
struct RoundingModel {
  Precision precision;
  // In place of that, for the nodes of a graph whose ops promise another. The key is a node's first output.
  std::map<ValueId, Precision> by_node;
  std::optional<MatrixUnits> units;  // none until a contract or the device has said which
  // σ comes from only 16 samples, and a tensor may have millions of entries, so the margin is wide. Right kernels of
  // PyTorch, NumPy and LAPACK use up to 0.62 of it.
  double deviations = 8;
  // One rounding stores the result. The rest is for a last scaling or conversion, which no formula shows.
  double result_roundings = 4;
  // The largest residual ratio of a decomposition. LAPACK's own tests stop at 30 to 60.
  double residual_limit = 50;
  RangeOutcome outcome = RangeOutcome::any;
  // The graph is a definition or a trace, and so says nothing of how the one kernel that it stands for takes its steps.
  bool is_fused = false;
  // A contract adds extra_abs + extra_rel · |expected| to the allowed error, or replaces that of outputs by max_ulp.
  double extra_abs = 0;
  double extra_rel = 0;
  std::optional<double> max_ulp;
  Leniency leniency;
  // Set for a quick first look at a large case, whose σ need only be a lower bound: the unit roundoff of its results.
  std::optional<double> screened_unit;

  bool is_native() const { return precision == Precision() && by_node.empty(); }
  const Precision& precision_of(ValueId origin) const;
  // For a node that works on values of `dtype`.
  Arithmetic arithmetic(DType dtype, const Lineage& lineage = {}) const;
  // The unit roundoff of the coarsest step where the steps are unknown: the compute type's if one is set, else
  // `native`.
  double coarsest_unit(double native) const;
};

// Nothing unless all steps may be taken in a half type.
std::optional<DType> half_type_of(Compute compute);

// Kernels compute half types, and mixes of integers and floats, in float32.
constexpr DType native_compute_type(DType dtype) { return is_half(dtype) || !is_float(dtype) ? DType::float32 : dtype; }

// float16's subnormal numbers start at 6e-5 and are in everyday use. Those of the other dtypes may be flushed to zero.
constexpr bool may_flush_subnormals(DType dtype) { return dtype != DType::float16; }

// The error that underflow may cause: the least normal number, or the least subnormal one where those are kept.
double least_error(DType dtype);

}  // namespace opvet
