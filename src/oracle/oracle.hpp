#pragma once

#include <map>
#include <memory>

#include "base/random.hpp"
#include "graph/graph.hpp"
#include "rounding/rounding_model.hpp"

namespace opvet {

// The results of a graph of ops that have oracles, computed in wider precision and rounded once. Throws OpError.
Tensors evaluate_exactly(const Graph& graph, const Tensors& inputs);

// Entries of the results for which the oracle's value is one choice among several, or no derivative.
enum class Mark : std::uint8_t {
  tie,         // it depends on the share taken at a kink or a tie
  no_slope,    // differences cannot judge it, as where it comes from a floored formula
  convention,  // frameworks disagree on it in good faith
  choice,      // it depends on which of very many tied entries an index names
};

// One way in which a right kernel may take the decisions that are open.
struct OutcomeId {
  int number = 0;
  bool follows = true;  // those that the tested kernel has shown stay as it took them
};

// Which errors one run of the oracle has.
enum class Errors : std::uint8_t {
  all,              // the noise of a sample
  of_compute_type,  // that, but for the roundings to half types
  of_half_types,    // just those, and as they really fall
};

// Exact results, and what rounding may add to them, by Monte-Carlo arithmetic. All tensors given out are float64.
class Oracle {
 public:
  // With 4 samples, or 8 in bfloat16, σ is at times so low that a right kernel fails.
  static constexpr int kSamples = 16;

  // `shown` holds a device's values of vectors with free signs, and of decisions, with NaN for those that it does not
  // show. The oracle follows the signs, and each decision that is a possible one. Throws OpError.
  static std::unique_ptr<Oracle> create(const Graph& graph, const Tensors& inputs, const RoundingModel& model,
                                        Random random, const std::map<ValueId, Tensor>& shown = {});
  virtual ~Oracle() = default;

  virtual const Tensors& values() const = 0;
  // In the result's own dtype, so that an int64 has all its bits.
  virtual Tensor rounded_value(std::size_t result) const = 0;
  // Nothing on the way to this result is rounded.
  virtual bool is_unrounded(std::size_t result) const = 0;
  // Some step may overflow, or has no agreed value, so it may be anything that is not finite.
  virtual bool has_unbounded_step() const = 0;
  // The unit roundoff of the oracle's own arithmetic.
  virtual double own_unit() const = 0;

  virtual void add_sample() = 0;
  // √Σ(sample − exact)² over the samples so far; infinite for an undecided entry.
  virtual Tensor spread(std::size_t result) const = 0;
  // A lower bound of the σ that all the samples will give, also before the first one.
  virtual Tensor least_deviation(std::size_t result) const = 0;

  // The results of one more run. This oracle's spread and outcomes are of no use afterwards.
  virtual Tensors run_with(Errors errors) = 0;

  // For each result, which entries have the mark.
  virtual std::vector<std::vector<bool>> marked(Mark mark) = 0;

  // Samples keep every decision as it is, so the other outcomes come from these. They need all samples taken.
  // The most ways in which one decision may go: 1 where none is open.
  virtual int most_ways(bool follows) = 0;
  virtual Tensors values_in(OutcomeId outcome) = 0;
  virtual std::unique_ptr<Oracle> oracle_of(OutcomeId outcome) = 0;
};

}  // namespace opvet
