#include "explore/given_finding.hpp"

#include "explore/shrink/closeness.hpp"
#include "explore/shrink/kinds.hpp"
#include "explore/shrink/limits.hpp"
#include "explore/shrink/trade_offs.hpp"

namespace opvet {
namespace {

// The search for a trade-off judges the case several times more.
constexpr Index kMostEntriesOfSearch = Index{1} << 22;

}  // namespace

void classify_given(Case spec, CaseResult& result, const RunOptions& run, Observer& observer) {
  if (!is_failure(result.status) || observer.interrupted()) return;
  if (result.status == Status::error) {
    result.kind = FailureKind::wrong;
    return;
  }
  const CaseRunner runner(run, observer);
  result = explorer::past_limits(spec, result, runner, 0);
  if (result.kind) return;
  result.kind = explorer::is_close(result) ? FailureKind::accuracy : FailureKind::wrong;
  if (result.kind == FailureKind::wrong) return;
  result.promises = explorer::promises_for_accuracy({explorer::inaccuracy_of(result)}, spec.contract);
  if (entries_of(spec.graph) > kMostEntriesOfSearch) return;
  const Tensors inputs = runner.inputs_of(spec);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    spec.inputs[i].values = inputs[i];
    spec.inputs[i].file.clear();
  }
  const explorer::TradeOff trade_off =
      explorer::trade_off_behind(spec, /*starts_at_a_length=*/false, {runner, run, observer, 0});
  if (trade_off.promises.empty()) return;
  result.matches = trade_off.text;
  result.promises = trade_off.promises;
}

}  // namespace opvet
