#include "check/hessian/higher_order.hpp"

#include <algorithm>
#include <cmath>

#include "check/derivative/slopes.hpp"
#include "check/gradient/gradient.hpp"
#include "check/hessian/blocks.hpp"
#include "check/hessian/cotangent_blocks.hpp"
#include "check/trial/validate.hpp"
#include "judge/compare/compare.hpp"

namespace opvet {
namespace {

ProductRows single_row(std::vector<VariableDirection> directions) {
  const VariableDirection last = directions.back();
  directions.pop_back();
  return {std::move(directions), last.variable, {last.values}};
}

// Finds which entry of each direction makes one entry of a product wrong, in memory linear in the inputs.
class Bisection {
 public:
  Bisection(const Derivatives& derivatives, const BlockOptions& options, std::size_t variable, Index entry)
      : derivatives_(derivatives), options_(options), variable_(variable), entry_(entry) {}

  // Turns each direction into a unit one, and gives their entries.
  Shape narrow(std::vector<VariableDirection>& directions) const {
    Shape entries;
    for (std::size_t place = 0; place < directions.size(); ++place) {
      entries.push_back(worst_entry(directions, place));
      directions[place] = derivatives_.unit(directions[place].variable, {entries.back()});
    }
    return entries;
  }

 private:
  // Derivatives are symmetric, so one product gives what each entry of a direction should add to the wrong one.
  Tensor expected_terms(std::vector<VariableDirection> directions, std::size_t place) const {
    const std::size_t moved = directions[place].variable;
    directions.erase(directions.begin() + static_cast<Index>(place));
    directions.push_back(derivatives_.unit(variable_, {entry_}));
    return judge_blocks(derivatives_, single_row(directions), options_)[moved].expected;
  }

  Index worst_entry(std::vector<VariableDirection> directions, std::size_t place) const {
    const Tensor terms = expected_terms(directions, place);
    const Variable& moved = derivatives_.variables[directions[place].variable];
    const std::vector<double> whole = directions[place].values.values();
    const auto residual = [&](Index begin, Index end) {
      std::vector<double> part(whole.size());
      double expected = 0;
      for (Index i = 0; i < std::ssize(whole); ++i) {
        const Index lead = std::min(i, moved.mirror(i));
        if (lead < begin || lead >= end || whole[i] == 0) continue;
        part[i] = whole[i];
        expected += whole[i] * terms.entries<double>()[i];
      }
      directions[place].values = Tensor::from_values(moved.dtype, moved.values.shape(), part);
      const Tensor actual = derivatives_.block(derivatives_.run(single_row(directions)), variable_);
      const double error = std::fabs(actual.entries<double>()[entry_] - expected);
      return std::isnan(error) ? kInfinity : error;
    };
    Index begin = 0;
    for (Index end = std::ssize(whole); end - begin > 1;) {
      const Index middle = begin + (end - begin) / 2;
      (residual(middle, end) > residual(begin, middle) ? begin : end) = middle;
    }
    return begin;
  }

  const Derivatives& derivatives_;
  const BlockOptions& options_;
  std::size_t variable_;
  Index entry_;
};

// Turns a failure along random directions into the failure of one entry of the derivative, if one stands out.
CheckResult narrowed(const Derivatives& derivatives, const ProductRows& row_set, std::size_t variable,
                     CheckResult failure, const BlockOptions& options) {
  failure.message = "in its products with 2 random directions, " + failure.message;
  if (failure.worst.empty() || derivatives.trial.setting.tested.recording != nullptr) return failure;
  const Shape worst = failure.worst[0].index;
  std::vector<VariableDirection> directions = row_set.directions(worst[0]);
  Shape index;
  CheckResult verdict;
  try {
    index = Bisection(derivatives, options, variable, worst[1]).narrow(directions);
    verdict = judge_blocks(derivatives, single_row(directions), options)[variable].verdict.result();
  } catch (const DeviceFailure&) {
    return failure;  // it stands without the entry
  }
  if (verdict.worst.empty()) return failure;
  Shape shape;
  for (const VariableDirection& direction : directions) shape.push_back(direction.values.count());
  const std::optional<HessianOptions>& hessian = derivatives.trial.spec.checks.hessian;
  if (directions.size() == 1 && hessian->batch) index[0] %= shape[0] = directions[0].values.shape().back();
  verdict.shape.erase(verdict.shape.begin());
  verdict.shape.insert(verdict.shape.begin(), shape.begin(), shape.end());
  for (Mismatch& mismatch : verdict.worst) {
    mismatch.index.erase(mismatch.index.begin());
    mismatch.index.insert(mismatch.index.begin(), index.begin(), index.end());
  }
  verdict.map = {};
  verdict.message = "a random direction disagrees, and narrows down to this entry; others may differ too";
  return verdict;
}

Verdicts judge_plan(const ProductPlan& plan, const BlockOptions& options) {
  const Derivatives& derivatives = plan.derivatives;
  Verdicts verdicts;
  std::vector<std::size_t> unresolved;
  bool is_seen = false;
  for (const ProductRows& row_set : plan.row_sets) {
    std::vector<JudgedBlock> blocks = judge_blocks(derivatives, row_set, options);
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      CheckResult& verdict = verdicts.emplace_back(blocks[i].verdict.result());
      if (!plan.is_whole && is_failure(verdict.status)) verdict = narrowed(derivatives, row_set, i, verdict, options);
      verdict.tensor = derivatives.block_name(row_set, i);
      verdict.method = plan.is_whole ? "full" : "probe";
      if (blocks[i].is_unresolved && verdict.status == Status::passed) unresolved.push_back(verdicts.size() - 1);
      is_seen |= !blocks[i].is_unresolved && verdict.resolution.has_value();
    }
  }
  // If differences resolve one block, a block that is lost in their noise is taken to be truly zero. Only where they
  // resolve none is the check inconclusive.
  for (std::size_t i = 0; i < unresolved.size() && !is_seen; ++i) {
    verdicts[unresolved[i]].status = Status::inconclusive;
    verdicts[unresolved[i]].message = kNothingResolved;
  }
  return verdicts.empty() ? Verdicts{verdict_of(Status::passed, "it has no entries")} : verdicts;
}

// Without an oracle, differences only tie a derivative to the one below it, so that one must be right too.
Verdicts with_faults_below(Trial& trial, Verdicts verdicts, const Checks& lower) {
  if (trial.has_oracle()) return verdicts;
  Case spec = trial.spec;
  spec.checks = lower;
  Trial below(spec, trial.inputs(), trial.setting);
  for (CheckResult& verdict : lower.grad ? check_gradient(below) : check_hessian(below)) {
    if (verdict.check.empty()) verdict.check = lower.grad ? "grad" : "hessian";
    if (is_failure(verdict.status)) verdicts.push_back(std::move(verdict));
  }
  return verdicts;
}

}  // namespace

Verdicts check_hessian(Trial& trial) {
  const HessianOptions& options = *trial.spec.checks.hessian;
  try {
    if (!trial.has_oracle()) validate_hessian_of_kernel(trial.spec, trial.forward(), trial.device());
  } catch (const OpError& error) {
    return {verdict_of(Status::failed, error.what())};
  }
  const ProductPlan plan = hessian_plan(trial);

  Verdicts verdicts = judge_plan(plan, {trial.bound(options.tolerance), options.delta, plan.is_whole});
  if (options.weighted && !has_failure(verdicts))
    std::ranges::move(check_cotangent_blocks(plan, trial.bound(options.tolerance)), std::back_inserter(verdicts));
  if (trial.spec.checks.grad) return verdicts;
  return with_faults_below(trial, std::move(verdicts), {.grad = GradOptions{.wrt = options.wrt}});
}

Verdicts check_third_order(Trial& trial) {
  const ThirdOrderOptions& options = *trial.spec.checks.third_order;
  Verdicts verdicts = judge_plan(third_order_plan(trial), {trial.bound(options.tolerance)});
  if (trial.spec.checks.hessian) return verdicts;
  return with_faults_below(trial, std::move(verdicts),
                           {.hessian = HessianOptions{.wrt = options.wrt, .weighted = true}});
}

}  // namespace opvet
