#include "check/expected/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "check/trial/wide_run.hpp"
#include "graph/decisions.hpp"

namespace opvet {
namespace {

constexpr int kMostWaysOfFewOutcomes = 4;
// Another order of tied entries changes the last bits of their sum, which is no other outcome.
constexpr double kShareOfSameOutcome = 1.0 / 16;

// The kernel's free signs, and the decisions that its outputs on these inputs show. Those may be given.
std::map<ValueId, Tensor> shown_by_kernel(Trial& trial, const Computation& computation, const Tensors* outputs) {
  std::map<ValueId, Tensor> shown = trial.signs();
  const Graph& forward = *trial.forward().oracle_graph();
  if (!has_decisions(forward)) return shown;
  const std::span inputs = std::span(computation.inputs).first(trial.inputs().size());
  if (outputs == nullptr && std::ranges::equal(inputs, trial.inputs(), &Tensor::same_bits)) outputs = &trial.outputs();
  if (outputs != nullptr) shown.merge(decisions_in(forward, *outputs));
  return shown;
}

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

bool has_subnormal(const Tensor& tensor) {
  const double tiny = least_normal(tensor.dtype());
  return may_flush_subnormals(tensor.dtype()) &&
         std::ranges::any_of(tensor.values(), [&](double entry) { return entry != 0 && std::fabs(entry) < tiny; });
}

class OracleEstimate final : public Estimate {
 public:
  // `shown` is as for Oracle::create, which makes the oracle unless one is given.
  OracleEstimate(Trial& trial, const Computation& computation, const RoundingModel& model,
                 std::map<ValueId, Tensor> shown, std::unique_ptr<Oracle> given = nullptr)
      : trial_(trial),
        computation_(computation),
        shown_(std::move(shown)),
        oracle_(given ? std::move(given)
                      : Oracle::create(*computation.oracle_graph(), computation.inputs, model,
                                       trial.random.fork("noise"), shown_)),
        model_(model),
        flush_is_all_or_nothing_(model.outcome == RangeOutcome::any && is_entrywise(*computation.oracle_graph()) &&
                                 std::ranges::any_of(computation.inputs, has_subnormal)) {
    origin = Origin::oracle;
    may_have_outcomes = has_decisions(*computation.oracle_graph());
    source = oracle_source(trial, computation);
    for (const ValueId result : computation.oracle_graph()->results)
      dtypes_.push_back(computation.oracle_graph()->type_of(result).dtype);
  }

  Tensor value(std::size_t result) override {
    const Tensor& exact = oracle_->values()[result];
    return is_unrounded(result) ? exact.cast(dtypes_[result]).cast(DType::float64) : exact;
  }

  Tensor integers(std::size_t result) override {
    return dtypes_[result] == DType::int64 ? oracle_->rounded_value(result) : Tensor();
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
    RoundingModel model = model_;
    model.outcome = outcome;
    return std::make_unique<OracleEstimate>(trial_, computation_, model, shown_);
  }

  Outcomes outcomes(std::size_t result, bool follows) override {
    if (!may_have_outcomes) return {};
    complete();
    const int ways = oracle_->most_ways(follows);
    marks_.erase(Mark::choice);  // they depend on what is followed
    const auto allowed_in = [this, result, follows](int number) {
      OracleEstimate other(trial_, computation_, model_, shown_, oracle_->oracle_of({number, follows}));
      other.complete();
      return other.allowed(result, Allowance::likely);
    };
    return {ways == 1 ? 0 : (ways <= kMostWaysOfFewOutcomes ? kFewOutcomes : kManyOutcomes),
            [this, result, follows](int number) {
              return oracle_->values_in({number, follows})[result];
            },
            allowed_in, kShareOfSameOutcome};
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

  Trial& trial_;
  Computation computation_;
  std::map<ValueId, Tensor> shown_;
  std::unique_ptr<Oracle> oracle_;
  RoundingModel model_;
  bool flush_is_all_or_nothing_;
  std::vector<DType> dtypes_;
  int samples_ = 0;
  std::map<Mark, std::vector<std::vector<bool>>> marks_;
};

class CombinedEstimate final : public Estimate {
 public:
  CombinedEstimate(std::vector<std::shared_ptr<Estimate>> parts, Combine combine)
      : parts_(std::move(parts)), combine_(std::move(combine)) {
    source = parts_.at(0)->source;
    origin = parts_[0]->origin;
  }

  Tensor value(std::size_t result) override {
    return gathered(result, [&](Estimate& part) { return part.value(result); });
  }
  Tensor allowed(std::size_t result, Allowance allowance) override {
    return gathered(result, [&](Estimate& part) { return part.allowed(result, allowance); });
  }
  bool refine() override { return std::ranges::count_if(parts_, &Estimate::refine) > 0; }

  std::vector<bool> marked(Mark mark, std::size_t result) override {
    if (parts_[0]->marked(mark, result).empty()) return {};
    const Tensor shares = gathered(result, [&](Estimate& part) {
      Tensor flags(DType::float64, part.value(result).shape());
      std::ranges::copy(part.marked(mark, result), flags.entries<double>().begin());
      return flags;
    });
    return {shares.entries<double>().begin(), shares.entries<double>().end()};
  }

  double zero_share(std::size_t result) const override { return parts_[0]->zero_share(result); }
  bool has_value(std::size_t result) const override { return parts_[0]->has_value(result); }

  std::unique_ptr<Estimate> make_under(RangeOutcome outcome) override {
    if (origin != Origin::oracle) return nullptr;
    std::vector<std::shared_ptr<Estimate>> parts;
    parts.reserve(parts_.size());
    for (const auto& part : parts_) parts.push_back(part->make_under(outcome));
    return combined_estimate(std::move(parts), combine_);
  }

  Outcomes outcomes(std::size_t result, bool follows) override {
    std::vector<Outcomes> all;
    all.reserve(parts_.size());
    for (const auto& part : parts_) all.push_back(part->outcomes(result, follows));
    // A part without an open decision has only its own values.
    const auto combined = [this, all, result](auto of_outcome, auto of_part) {
      return [=, this](int number) {
        Tensors tensors;
        for (std::size_t i = 0; i < all.size(); ++i)
          tensors.push_back(all[i].count > 0 ? (all[i].*of_outcome)(number) : of_part(*parts_[i]));
        return combine_(tensors, result);
      };
    };
    Outcomes most = std::ranges::max(all, {}, &Outcomes::count);
    most.value = combined(&Outcomes::value, [result](Estimate& part) { return part.value(result); });
    most.allowed =
        combined(&Outcomes::allowed, [result](Estimate& part) { return part.allowed(result, Allowance::likely); });
    return most;
  }

 private:
  template <class Get>
  Tensor gathered(std::size_t result, Get get) {
    Tensors tensors;
    for (const auto& part : parts_) tensors.push_back(get(*part));
    return combine_(tensors, result);
  }

  std::vector<std::shared_ptr<Estimate>> parts_;
  Combine combine_;
};

class CompactEstimate final : public Estimate {
 public:
  CompactEstimate(std::function<std::unique_ptr<Estimate>()> make, std::size_t result_count)
      : make_(std::move(make)), kept_(result_count) {
    keep(*make_());
  }

  Tensor value(std::size_t result) override { return kept_[result].value; }
  Tensor allowed(std::size_t result, Allowance allowance) override {
    return (allowance == Allowance::least ? kept_[result].least : kept_[result].likely).clone();
  }

  bool refine() override {
    if (std::exchange(is_complete_, true)) return false;
    const std::unique_ptr<Estimate> whole = make_();
    whole->complete();
    keep(*whole);
    return true;
  }

  std::vector<bool> marked(Mark mark, std::size_t result) override {
    if (!kept_[result].marks.contains(mark)) {
      const std::unique_ptr<Estimate> whole = make_();
      for (std::size_t i = 0; i < kept_.size(); ++i) kept_[i].marks[mark] = whole->marked(mark, i);
    }
    return kept_[result].marks[mark];
  }

  double zero_share(std::size_t result) const override { return kept_[result].zero_share; }
  bool has_value(std::size_t result) const override { return kept_[result].has_value; }

  std::unique_ptr<Estimate> make_under(RangeOutcome outcome) override {
    return compact_estimate([make = make_, outcome] { return make()->make_under(outcome); }, kept_.size());
  }

  Outcomes outcomes(std::size_t result, bool follows) override {
    if (!may_have_outcomes) return {};
    const std::shared_ptr<Estimate> whole = make_();
    Outcomes outcomes = whole->outcomes(result, follows);
    // The function keeps the estimate alive.
    outcomes.value = [whole, value = outcomes.value](int number) { return value(number); };
    return outcomes;
  }

 private:
  struct Kept {
    Tensor value;
    Tensor least;
    Tensor likely;
    double zero_share = 0;
    bool has_value = true;
    std::map<Mark, std::vector<bool>> marks;
  };

  void keep(Estimate& whole) {
    source = whole.source;
    origin = whole.origin;
    may_have_outcomes = whole.may_have_outcomes;
    for (std::size_t i = 0; i < kept_.size(); ++i) {
      kept_[i] = {whole.value(i),
                  whole.allowed(i, Allowance::least),
                  whole.allowed(i, Allowance::likely),
                  whole.zero_share(i),
                  whole.has_value(i),
                  std::move(kept_[i].marks)};
    }
  }

  std::function<std::unique_ptr<Estimate>()> make_;
  std::vector<Kept> kept_;
  bool is_complete_ = false;
};

}  // namespace

void Estimate::complete() {
  while (refine()) {
  }
}

Estimate* Estimate::under(RangeOutcome outcome) {
  if (!outcomes_.contains(outcome)) {
    std::unique_ptr<Estimate> made = make_under(outcome);
    outcomes_.emplace(outcome, std::move(made));
  }
  return outcomes_.at(outcome).get();
}

std::unique_ptr<Estimate> compact_estimate(std::function<std::unique_ptr<Estimate>()> make, std::size_t result_count) {
  return std::make_unique<CompactEstimate>(std::move(make), result_count);
}

Tensor allowed_error(const RoundingModel& model, const Tensor& value, Tensor spread, int samples,
                     Estimate::Allowance allowance, DType dtype) {
  const double factor =
      model.deviations / std::sqrt(allowance == Estimate::Allowance::least ? Oracle::kSamples : std::max(samples, 1));
  const double relative = model.result_roundings * unit_roundoff(dtype) + (is_float(dtype) ? model.extra_rel : 0);
  const double tiny = least_error(dtype) + (is_float(dtype) ? model.extra_abs : 0);
  const std::span values = value.entries<double>();
  const std::span allowed = spread.entries<double>();
  for (std::size_t i = 0; i < allowed.size(); ++i) {
    const double size = std::fabs(values[i]);
    allowed[i] = factor * allowed[i] + relative * (size < kInfinity ? size : 0) + tiny;
  }
  return spread;
}

std::unique_ptr<Estimate> oracle_estimate(Trial& trial, const Computation& computation) {
  return oracle_estimate(trial, computation, shown_by_kernel(trial, computation, nullptr));
}

std::unique_ptr<Estimate> oracle_estimate(Trial& trial, const Computation& computation,
                                          std::map<ValueId, Tensor> shown) {
  return std::make_unique<OracleEstimate>(trial, computation, trial.spec.rounding, std::move(shown));
}

std::string oracle_source(const Trial& trial, const Computation& computation) {
  if (trial.spec.is_traced()) return "traced baseline";
  return computation.is_user_op ? "definition on the reference device" : "reference device";
}

std::unique_ptr<Estimate> estimate_of(Trial& trial, const Computation& computation, const Tensors& actual,
                                      const Tensors& stored) {
  if (!trial.has_oracle()) return measured_estimate(trial, computation, actual, stored);
  return std::make_unique<OracleEstimate>(
      trial, computation, trial.spec.rounding,
      shown_by_kernel(trial, computation, computation.order == 0 ? &actual : nullptr));
}

std::unique_ptr<Estimate> combined_estimate(std::vector<std::shared_ptr<Estimate>> parts, Combine combine) {
  return std::make_unique<CombinedEstimate>(std::move(parts), std::move(combine));
}

}  // namespace opvet
