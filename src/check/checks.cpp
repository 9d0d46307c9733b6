#include "check/checks.hpp"

#include <algorithm>

#include "check/gradient/gradient.hpp"
#include "check/guards/repeat_guards.hpp"
#include "check/guards/stale_guards.hpp"
#include "check/hessian/higher_order.hpp"
#include "check/jvp/jvp.hpp"
#include "check/output/output.hpp"
#include "check/output/properties.hpp"
#include "check/promises/promises.hpp"
#include "check/tiles/large_case.hpp"

namespace opvet {
namespace {

struct Stage {
  std::string name;
  bool is_wanted;
  int order;
  Verdicts (*run)(Trial&);
};

Verdicts check_forward_guards(Trial& trial) {
  if (trial.is_judged_in_tiles) return {};
  const Verdicts verdicts = check_repeatable(trial, trial.forward(), trial.outputs());
  return verdicts.empty() ? check_forward_not_stale(trial) : verdicts;
}

Verdicts check_last_call(Trial& trial) {
  return trial.is_judged_in_tiles ? Verdicts() : check_still_repeatable(trial, trial.forward(), trial.outputs());
}

bool has_wrong_form(const CheckResult& verdict) {
  return is_failure(verdict.status) && verdict.mismatches == 0 && !verdict.trend;
}

Verdicts run_stage(Trial& trial, const Stage& stage) {
  Verdicts verdicts;
  try {
    verdicts = stage.run(trial);
  } catch (const DeviceFailure& failure) {
    verdicts = {verdict_of(failure, stage.name)};
  } catch (const OpError& error) {
    verdicts = {verdict_of(stage.order == 0 ? Status::error : Status::inconclusive,
                           std::string("the reference device: ") + error.what())};
  }
  for (CheckResult& verdict : verdicts) {
    if (verdict.check.empty()) verdict.check = stage.name;
  }
  return verdicts;
}

}  // namespace

Verdicts check_output_of_any_size(Trial& trial) {
  std::optional<Verdicts> verdicts = check_large_output(trial);
  return verdicts ? std::move(*verdicts) : check_output(trial);
}

Verdicts check_gradient_of_any_size(Trial& trial) {
  std::optional<Verdicts> verdicts = check_large_gradient(trial);
  return verdicts ? std::move(*verdicts) : check_gradient(trial);
}

Verdicts run_checks(Trial& trial) {
  const Checks& checks = trial.spec.checks;
  const bool may_train_otherwise = checks.output && checks.grad && trial.setting.tested.has_autograd;
  const std::array<Stage, 8> stages{{{"output", checks.output.has_value(), 0, check_output_of_any_size},
                                     {"properties", checks.properties.has_value(), 0, check_properties},
                                     {"guard", true, 0, check_forward_guards},
                                     {"jvp", checks.jvp.has_value(), 1, check_jvp},
                                     {"grad", checks.grad.has_value(), 1, check_gradient_of_any_size},
                                     {"output", may_train_otherwise, 0, check_forward_of_gradient},
                                     {"hessian", checks.hessian.has_value(), 2, check_hessian},
                                     {"third_order", checks.third_order.has_value(), 3, check_third_order}}};
  try {
    trial.outputs();
  } catch (const DeviceFailure& failure) {
    const auto* const first =
        std::ranges::find_if(stages, [](const Stage& stage) { return stage.is_wanted && stage.name != "guard"; });
    return {verdict_of(failure, first == stages.end() ? "output" : first->name)};
  }

  Verdicts all;
  std::string wrong_node;
  for (const Stage& stage : stages) {
    if (!stage.is_wanted) continue;
    Verdicts verdicts = run_stage(trial, stage);
    const bool has_erred = std::ranges::count(verdicts, Status::error, &CheckResult::status) > 0;
    if (trial.spec.op == "graph" && wrong_node.empty() && has_failure(verdicts) && !has_erred) {
      wrong_node = first_wrong_node(trial, stage.order);
    }
    trial.has_wrong_output |= stage.order == 0 && has_failure(verdicts);
    const bool is_malformed = stage.name == "output" && std::ranges::any_of(verdicts, has_wrong_form);
    for (CheckResult& verdict : verdicts) {
      if (is_failure(verdict.status)) verdict.node = wrong_node;
      all.push_back(std::move(verdict));
    }
    if (has_erred || is_malformed) break;  // one crash or hang is enough, and no cotangent fits a wrong shape
    if (checks.until_failure && has_failure(all)) break;
  }
  for (const auto guard : {check_last_call, check_reproducible, check_batch_invariant}) {
    if (!has_failure(all)) std::ranges::move(run_stage(trial, {"guard", true, 0, guard}), std::back_inserter(all));
  }
  return all;
}

}  // namespace opvet
