#pragma once

#include <functional>
#include <memory>

#include "graph/op.hpp"
#include "judge/verdict/verdict.hpp"
#include "oracle/oracle.hpp"

namespace opvet {

// A value within a few underflows of zero counts as zero, since any kernel may flush it.
inline constexpr double kUnderflowsOfZero = 4;

// One result under each of many ways in which a right kernel may take its open decisions. Tensors are float64.
struct Outcomes {
  int count = 0;  // 0 where no decision is open
  std::function<Tensor(int)> value;
  std::function<Tensor(int)> allowed;
  // Two values are of one outcome if they differ by no more than this share of the allowed error.
  double share_of_same = 0;
};

// Two-way decisions are drawn evenly, so an entry that depends on two of them misses an outcome once in 10⁷ times. A
// tie of more entries needs more draws.
inline constexpr int kFewOutcomes = 64;
inline constexpr int kManyOutcomes = 256;

// The errors of some entries in right runs. The first index is that of the run.
struct RightErrors {
  std::vector<std::vector<double>> samples;
  std::vector<std::vector<double>> one_sided;  // those of the compute type, and of other outcomes of decisions
  std::vector<double> of_half_types;           // as those roundings really fall
  double rows = 0;  // the fewest results that a sum of the formula has, whose error many entries may share
};

// The right answers to a computation, and how far rounding may take each entry from them. All tensors are float64.
// The allowance comes from samples. They are costly, so more are taken only while they could change the verdict.
class Estimate {
 public:
  enum class Allowance : std::uint8_t {
    least,   // as if the remaining samples added nothing, so an entry within it is sure to pass
    likely,  // what all the samples will give, judging by those so far
  };

  virtual ~Estimate() = default;

  virtual Tensor value(std::size_t result) = 0;
  // The same with all 64 bits, for an int64 result. Absent for any other.
  virtual Tensor integers(std::size_t /*result*/) { return {}; }
  // Infinite for an undecided entry.
  virtual Tensor allowed(std::size_t result, Allowance allowance) = 0;
  // Takes more samples; false when all are taken.
  virtual bool refine() = 0;
  void complete();
  // Empty where nothing is known.
  virtual std::vector<bool> marked(Mark /*mark*/, std::size_t /*result*/) { return {}; }
  // The estimate's own error, as a share of the allowance. A value below it counts as a true zero.
  virtual double zero_share(std::size_t result) const = 0;
  // The result only selects or moves inputs, so it is exact.
  virtual bool is_unrounded(std::size_t /*result*/) const { return false; }
  // False where the source has nothing for this result, so that `value` only repeats the tested kernel's.
  virtual bool has_value(std::size_t /*result*/) const { return true; }

  // With `follows`, the decisions that the kernel has shown stay as it took them.
  virtual Outcomes outcomes(std::size_t /*result*/, bool /*follows*/) { return {}; }

  // Null unless the result may be rounded to a half type on its way, and `right_errors` knows how.
  virtual const RoundingModel* model_of_half_steps(std::size_t /*result*/) const { return nullptr; }
  // It may take as long as all the samples do.
  virtual RightErrors right_errors(std::size_t /*result*/, std::span<const Index> /*entries*/) { return {}; }

  // The same computation under one treatment of values beyond the range; null where none is known. Throws OpError.
  Estimate* under(RangeOutcome outcome);
  // Whether an entry that the range leaves undecided may be any infinity or NaN, whatever the outcomes give.
  virtual bool may_lose_finiteness() { return true; }

  Origin origin = Origin::none;    // of the values
  std::string source;              // the same, for reports
  bool may_have_outcomes = false;  // where false, `outcomes` has none

  virtual std::unique_ptr<Estimate> make_under(RangeOutcome /*outcome*/) { return nullptr; }

 private:
  std::map<RangeOutcome, std::unique_ptr<Estimate>> outcomes_;
};

// What a result is compared with.
struct Expected {
  Tensor values;                    // float64
  std::optional<DType> rounded_in;  // where they come from a kernel or a file, and so have errors of their own
  Origin origin = Origin::none;
  std::string source;  // for reports
  Tensor integers;     // the values of an int64 tensor, with all their bits; else absent
};

// Of a file's or a baseline's tensor, which may be absent.
Expected rounded_values(const Tensor& tensor);
Expected estimated_values(Estimate& estimate, std::size_t result);

// The parts' tensors for each result, put together by `combine`, which must be linear with no negative weight.
using Combine = std::function<Tensor(const Tensors& parts, std::size_t result)>;
std::unique_ptr<Estimate> combined_estimate(std::vector<std::shared_ptr<Estimate>> parts, Combine combine);

// Keeps only the result tensors of the estimate that `make` gives, and calls it again for more samples. An oracle holds
// all its intermediates, and a Hessian needs an estimate for each row at once.
std::unique_ptr<Estimate> compact_estimate(std::function<std::unique_ptr<Estimate>()> make, std::size_t result_count);

// By the model's formula. `spread` is √Σ deviation² over `samples` of the Oracle::kSamples.
Tensor allowed_error(const RoundingModel& model, const Tensor& value, Tensor spread, int samples,
                     Estimate::Allowance allowance, DType dtype);

}  // namespace opvet
