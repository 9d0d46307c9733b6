#pragma once

#include <functional>
#include <memory>

#include "check/trial/trial.hpp"
#include "oracle/oracle.hpp"

namespace opvet {

// The right answers to a computation, and how far rounding may take each entry from them. All tensors are float64.
// The allowance comes from samples, which are paid for only while a verdict is open.
class Estimate {
 public:
  enum class Allowance : std::uint8_t {
    least,   // what the samples so far guarantee: an entry within it passes whatever the others bring
    likely,  // what all the samples will give, judging by those so far
  };

  virtual ~Estimate() = default;

  virtual Tensor value(std::size_t result) = 0;
  // Infinite for an undecided entry.
  virtual Tensor allowed(std::size_t result, Allowance allowance) = 0;
  // Takes more samples; false when all are taken.
  virtual bool refine() = 0;
  void complete();
  // Empty where nothing is known.
  virtual std::vector<bool> marked(Mark /*mark*/, std::size_t /*result*/) { return {}; }
  // A value within this share of its allowance is the estimate's own rounding of a true zero.
  virtual double zero_share(std::size_t result) const = 0;
  // The result only selects or moves inputs, so it is exact.
  virtual bool is_unrounded(std::size_t /*result*/) const { return false; }

  std::string source;  // of the values; empty where they are only the tested device's own
  bool is_from_baseline = false;
};

// By the oracle. Throws OpError.
std::unique_ptr<Estimate> oracle_estimate(Trial& trial, const Computation& computation);

// For a user's own op without a definition. The values are the baseline's in its widest dtype, else `stored` where
// that has one, else the tested device's own in its widest dtype.
std::unique_ptr<Estimate> measured_estimate(Trial& trial, const Computation& computation, const Tensors& actual,
                                            const Tensors& stored = {});

// The one that applies.
std::unique_ptr<Estimate> estimate_of(Trial& trial, const Computation& computation, const Tensors& actual,
                                      const Tensors& stored = {});

// The parts' tensors for each result, put together by `combine`, which must be linear with weights from 0.
using Combine = std::function<Tensor(const Tensors& parts, std::size_t result)>;
std::unique_ptr<Estimate> combined_estimate(std::vector<std::shared_ptr<Estimate>> parts, Combine combine);

// Keeps only the tensors of what `make` gives, and makes it again to refine it, so that many can be held at once.
std::unique_ptr<Estimate> compact_estimate(std::function<std::unique_ptr<Estimate>()> make, std::size_t result_count);

// By the model's formula. `spread` is √Σ deviation² over `samples` of the Oracle::kSamples.
Tensor allowed_error(const RoundingModel& model, const Tensor& value, Tensor spread, int samples,
                     Estimate::Allowance allowance, DType dtype);

}  // namespace opvet
