#include "judge/estimate/oracle_estimate.hpp"

#include <algorithm>
#include <cmath>

#include "graph/decisions.hpp"
#include "rounding/allowances.hpp"
#include "tensor/statistics.hpp"

namespace opvet {
namespace {

constexpr int kMostWaysOfFewOutcomes = 4;
// Another order of tied entries changes the last bits of their sum, which is no other outcome.
constexpr double kShareOfSameOutcome = 1.0 / 16;

// Only the mean size of these errors counts, which few runs tell.
constexpr int kOneSidedRuns = 4;

// A single op that computes each entry from its own inputs alone, with the gradients of that op.
bool is_entrywise(const Graph& graph) {
  if (graph.nodes.empty()) return false;
  const Node& node = graph.nodes[0];
  if (std::ranges::count(graph.nodes, NodeKind::op, &Node::kind) != 1 || op_of(node) == nullptr ||
      !op_of(node)->parallel_axes)
    return false;
  const Signature signature = signature_of(graph, node);
  const Shape& shape = graph.type_of(node.outputs[0]).shape;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (!signature.has(i) || signature.shape(i) != shape ||
        op_of(node)->parallel_axes(signature, i).size() != shape.size())
      return false;
  }
  return true;
}

double fewest_sums(const Graph& lowered) {
  double fewest = kInfinity;
  for (const Node& node : lowered.nodes) {
    if (node.op == "sum")
      fewest = std::min(fewest, static_cast<double>(count_of(lowered.type_of(node.outputs[0]).shape)));
  }
  return std::max(fewest, 1.0);
}

bool has_subnormal(const Tensor& tensor) {
  const double tiny = least_normal(tensor.dtype());
  return may_flush_subnormals(tensor.dtype()) &&
         std::ranges::any_of(tensor.values(), [&](double entry) { return entry != 0 && std::fabs(entry) < tiny; });
}

class OracleEstimate final : public Estimate {
 public:
  OracleEstimate(const Computation& computation, OracleSetting setting, std::unique_ptr<Oracle> given = nullptr)
      : computation_(computation),
        setting_(std::move(setting)),
        oracle_(given ? std::move(given) : setting_.oracle_of(computation)),
        flush_is_all_or_nothing_(model_.outcome == RangeOutcome::any && is_entrywise(*computation.oracle_graph()) &&
                                 std::ranges::any_of(computation.inputs, has_subnormal)) {
    origin = Origin::oracle;
    may_have_outcomes = has_decisions(*computation.oracle_graph());
    source = setting_.source;
    for (const ValueId result : computation.oracle_graph()->results)
      dtypes_.push_back(computation.oracle_graph()->type_of(result).dtype);
  }

  Tensor value(std::size_t result) override {
    const Tensor& exact = oracle_->values()[result];
    return is_unrounded(result) ? exact.cast(dtypes_[result]).cast(DType::float64) : exact;
  }

  Tensor integers(std::size_t result) override {
    return is_wide_integer(dtypes_[result]) ? oracle_->rounded_value(result) : Tensor();
  }

  Tensor allowed(std::size_t result, Allowance allowance) override {
    if (samples_ == 0 && !is_unrounded(result)) refine();
    const Tensor& exact = oracle_->values()[result];
    Tensor allowed = is_unrounded(result)
                         ? double_rounding(result)
                         : allowed_error(model_, exact, oracle_->spread(result), samples_, allowance, dtypes_[result]);
    if (is_unrounded(result) && is_float(dtypes_[result])) add_extras(allowed, exact);
    if (model_.outcome != RangeOutcome::any || (computation_.order == 0 && !flush_is_all_or_nothing_)) return allowed;
    const double zero = kUnderflowsOfZero * least_error(dtypes_[result]);
    for (Index i = 0; i < exact.count(); ++i) {
      const double size = std::fabs(exact.entries<double>()[i]);
      double& entry = allowed.entries<double>()[i];
      // No derivative is agreed where it is not finite.
      if (computation_.order > 0 && !std::isfinite(size)) entry = kInfinity;
      // Noise would let all between the kept and the flushed value pass, and more. Their outcomes decide instead.
      if (flush_is_all_or_nothing_ && size > zero && entry > size && !is_unrounded(result)) entry = kInfinity;
    }
    return allowed;
  }

  bool refine() override {
    if (samples_ == Oracle::kSamples) return false;
    for (const int target = std::max(2 * samples_, 1); samples_ < target; ++samples_) oracle_->add_sample();
    return true;
  }

  std::vector<bool> marked(Mark mark, std::size_t result) override {
    if (!marks_.contains(mark)) marks_[mark] = oracle_->marked(mark);
    std::vector<bool> flags = marks_[mark][result];
    if (mark == Mark::convention && computation_.order > 0 &&
        std::ranges::any_of(computation_.inputs, has_non_finite)) {
      const std::span exact = oracle_->values()[result].entries<double>();
      for (std::size_t i = 0; i < flags.size(); ++i) flags[i] = flags[i] || !std::isfinite(exact[i]);
    }
    return flags;
  }

  double zero_share(std::size_t result) const override {
    if (!is_float(dtypes_[result])) return 0;
    return model_.result_roundings * oracle_->own_unit() / unit_roundoff(native_compute_type(dtypes_[result]));
  }
  bool is_unrounded(std::size_t result) const override { return oracle_->is_unrounded(result); }

  // Kernels with different formulas make different infinities and NaNs of one zero. Only a lone step is sure.
  bool may_lose_finiteness() override {
    return oracle_->has_unbounded_step() || computation_.order > 0 || !is_entrywise(*computation_.oracle_graph());
  }

  std::unique_ptr<Estimate> make_under(RangeOutcome outcome) override {
    OracleSetting setting = setting_;
    setting.model.outcome = outcome;
    return oracle_estimate(computation_, std::move(setting));
  }

  Outcomes outcomes(std::size_t result, bool follows) override {
    if (!may_have_outcomes) return {};
    complete();
    const int ways = oracle_->most_ways(follows);
    marks_.erase(Mark::choice);  // they depend on what is followed
    const auto allowed_in = [this, result, follows](int number) {
      OracleEstimate other(computation_, setting_, oracle_->oracle_of({number, follows}));
      other.complete();
      return other.allowed(result, Allowance::likely);
    };
    return {ways == 1 ? 0 : (ways <= kMostWaysOfFewOutcomes ? kFewOutcomes : kManyOutcomes),
            [this, result, follows](int number) {
              return oracle_->values_in({number, follows})[result];
            },
            allowed_in, kShareOfSameOutcome};
  }

  const RoundingModel* model_of_half_steps(std::size_t /*result*/) const override {
    return has_half_value(*computation_.oracle_graph()) ? &model_ : nullptr;
  }

  RightErrors right_errors(std::size_t result, std::span<const Index> entries) override {
    const auto errors_in = [&](const Tensor& run) {
      std::vector<double> errors;
      for (const Index entry : entries) {
        const double error = run.entries<double>()[entry] - oracle_->values()[result].entries<double>()[entry];
        errors.push_back(std::isfinite(error) ? error : 0);
      }
      return errors;
    };
    OracleSetting setting = setting_;
    setting.noise = setting.noise.fork("right errors");
    const std::unique_ptr<Oracle> oracle = setting.oracle_of(computation_);
    const Outcomes open = outcomes(result, true);
    RightErrors errors{.of_half_types = errors_in(oracle->run_with(Errors::of_half_types)[result]),
                       .rows = fewest_sums(lower_to_oracles(*computation_.oracle_graph(), model_))};
    for (int run = 0; run < Oracle::kSamples; ++run)
      errors.samples.push_back(errors_in(oracle->run_with(Errors::all)[result]));
    for (int run = 0; run < kOneSidedRuns; ++run) {
      std::vector<double>& sizes =
          errors.one_sided.emplace_back(errors_in(oracle->run_with(Errors::of_compute_type)[result]));
      if (open.count > 0) {
        std::ranges::transform(sizes, errors_in(open.value(run)), sizes.begin(),
                               [](double a, double b) { return std::hypot(a, b); });
      }
    }
    return errors;
  }

 private:
  void add_extras(Tensor& allowed, const Tensor& exact) const {
    for (Index i = 0; i < exact.count() && model_.extra_abs + model_.extra_rel > 0; ++i) {
      const double size = std::fabs(exact.entries<double>()[i]);
      if (std::isfinite(size)) allowed.entries<double>()[i] += model_.extra_abs + model_.extra_rel * size;
    }
  }

  // Most libraries narrow float64 to a half type by way of float32, which may land on a tie. Underflow may flush.
  Tensor double_rounding(std::size_t result) {
    const DType dtype = dtypes_[result];
    const Tensor once = value(result);
    const Tensor twice =
        is_half(dtype) ? oracle_->values()[result].cast(DType::float32).cast(dtype).cast(DType::float64) : once;
    Tensor allowed(DType::float64, once.shape());
    std::ranges::transform(once.entries<double>(), twice.entries<double>(), allowed.entries<double>().begin(),
                           [&](double a, double b) {
                             if (may_flush_subnormals(dtype) && std::fabs(a) < least_normal(dtype)) return std::fabs(a);
                             return std::isfinite(a - b) ? std::fabs(a - b) : 0;
                           });
    return allowed;
  }

  Computation computation_;
  OracleSetting setting_;
  const RoundingModel& model_ = setting_.model;
  std::unique_ptr<Oracle> oracle_;
  bool flush_is_all_or_nothing_;
  std::vector<DType> dtypes_;
  int samples_ = 0;
  std::map<Mark, std::vector<std::vector<bool>>> marks_;
};

}  // namespace

std::unique_ptr<Estimate> oracle_estimate(const Computation& computation, OracleSetting setting) {
  return std::make_unique<OracleEstimate>(computation, std::move(setting));
}

}  // namespace opvet
