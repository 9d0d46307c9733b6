#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/guard.hpp"
#include "tensor/shape.hpp"

namespace opvet {

enum class Status : std::uint8_t { passed, failed, error, skipped, inconclusive };

inline constexpr std::array<std::string_view, 5> kStatusNames{"passed", "failed", "error", "skipped", "inconclusive"};

inline std::string_view name_of(Status status) { return kStatusNames.at(static_cast<std::size_t>(status)); }
inline bool is_failure(Status status) { return status == Status::failed || status == Status::error; }

struct Mismatch {
  Shape index;
  double actual = 0;
  double expected = 0;
  double allowed = 0;
};

// Error over allowed error across a tensor, seen as rows (all leading axes) by columns (the last axis).
// Each cell holds the worst ratio of its block of entries.
struct ErrorMap {
  Index rows = 0;
  Index columns = 0;
  std::vector<float> ratios;
};

// The upper edges of the histogram's bins of error over allowed error. One more bin takes the rest, and NaN.
inline constexpr std::array kHistogramEdges{1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3};

// The values that a contract's extra_rel and extra_abs are offered at: 0, 1e-15, 3e-15, 1e-14, … 3e-2, 0.1.
inline constexpr std::size_t kExtraSteps = 30;
double extra_at(std::size_t step);
// The least step from this value on, or else a power of ten.
double rounded_up_to_step(double value);
// Other draws of the same case err somewhat more, so an extra allowance is twice what this one needs.
inline constexpr double kMarginOfExtra = 2;

// How far the mismatches of a tensor are off. It tells the kind of a failure.
struct Excess {
  void include(const Excess& other);

  double distance = 0;  // the largest error, as a share of its entry or of the tensor's rms if that is larger
  std::array<double, kExtraSteps> abs_beside_rel{};  // the extra_abs that would accept them beside each extra_rel
  double share_of_rms = 0;         // the largest part of an error that is not allowed, as a share of the tensor's rms
  bool is_only_unanswered = true;  // where the exact value is NaN, or a number beyond the dtype's range
  bool is_only_nan_for_infinity = true;
  bool is_only_not_finite = true;   // the kernel gives NaN or an infinity
  bool is_only_at_extremes = true;  // where it is near either end of the range
};

// Where expected values come from.
enum class Origin : std::uint8_t {
  none,  // there are only the tested kernel's own results
  reference_file,
  baseline,
  oracle,
  own_kernel,  // another run of the tested kernel, usually in a wider dtype
};

// Why no answer fails for an entry.
enum class Undecided : std::uint8_t {
  convention,  // frameworks disagree on it in good faith, as on a softmax row that is fully masked
  kink,        // it is a derivative at a kink or a tie
  choice,      // it hangs on more decisions than can be tried
  range,       // an overflow, or a divisor that rounding may take to zero, leaves it without a bound
};

inline constexpr std::array<std::string_view, 4> kUndecidedNames{"convention", "kink", "choice", "range"};

struct UndecidedCounts {
  Index& operator[](Undecided reason) { return by_reason.at(static_cast<std::size_t>(reason)); }
  Index operator[](Undecided reason) const { return by_reason.at(static_cast<std::size_t>(reason)); }
  UndecidedCounts& operator+=(const UndecidedCounts& other);
  Index total() const;

  std::array<Index, kUndecidedNames.size()> by_reason{};
};

// How the errors of a whole tensor are more than rounding, though each entry alone passes.
enum class Trend : std::uint8_t {
  gain,  // they go with the values
  bias,  // they have one sign
  rms,   // they are too large on the whole
};

inline constexpr std::array<std::string_view, 3> kTrendNames{"gain", "bias", "rms"};

inline std::string_view name_of(Trend trend) { return kTrendNames.at(static_cast<std::size_t>(trend)); }

// The verdict of one check on one tensor.
struct CheckResult {
  std::string check;  // one of a spec's checks, or "guard", "expect" or "diff"
  Status status = Status::passed;
  std::string tensor;
  std::string method;            // "full" or "probe"
  std::string source;            // of the expected values, as "reference device" or "finite differences, float64"
  std::string message;           // as "4 of 2,052 entries differ, all at index 512 of axis 1"; may have several lines
  std::string node;              // the first wrong node of a graph
  Guard guard = Guard::unknown;  // of the check "guard"
  Origin origin = Origin::none;  // of the expected values, or of the failure to give some; not in reports

  Shape shape;
  Index entries = 0;
  Index mismatches = 0;
  Index undecided = 0;               // entries for which no answer fails
  UndecidedCounts undecided_by;      // none for those of finite differences, and in earlier reports
  std::optional<double> ratio;       // the worst error over its allowed error: at most 1 for a pass
  std::optional<double> resolution;  // a relative error of this size would show in a quarter of the entries
  std::optional<double> ulp;         // the worst error in ulp, where it was asked for
  bool is_beyond_opvet = false;      // opvet could not make the call; not in reports
  bool is_refusal = false;           // the tested kernel has raised, or has said that it lacks the case; not in reports

  // Only for a failure.
  std::optional<Excess> excess;  // not in reports
  std::vector<Mismatch> worst;   // the worst first
  ErrorMap map;
  std::vector<Index> histogram;
  std::optional<Trend> trend;        // in place of mismatches
  std::vector<float> signed_ratios;  // error over allowed error, of evenly spaced entries; not in reports

  // As "grad x".
  std::string subject() const { return tensor.empty() ? check : check + " " + tensor; }
};

using Verdicts = std::vector<CheckResult>;

CheckResult verdict_of(Status status, std::string message);
bool has_failure(const Verdicts& verdicts);

// The verdicts of several comparisons on one tensor, as one. It is the first failure, else the first that is no pass,
// else a pass that names every source and has the worst ratio.
class MergedVerdict {
 public:
  void add(const CheckResult& verdict);
  void add(const MergedVerdict& other);
  // For the verdict that the earlier ones rest on, so that they are no sharper than it.
  void add_foundation(const CheckResult& verdict);

  // A pass without a source while nothing is added.
  const CheckResult& result() const { return result_; }
  bool has_failed() const { return is_failure(result_.status); }

 private:
  CheckResult result_;
  bool is_empty_ = true;
};

}  // namespace opvet
