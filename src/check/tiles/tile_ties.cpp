#include "check/tiles/tile_ties.hpp"

#include <cmath>

#include "check/gradient/kinks.hpp"
#include "check/gradient/ties.hpp"

namespace opvet {
namespace {

// Differences hold several float64 copies of each value. For so many entries, that is some gigabytes.
constexpr double kMostEntriesOfDifferences = 0x1p27;

EntryMarks marks_of(const TiedEntries& entries, const Tensors& gradients) {
  EntryMarks marks(gradients.size());
  for (const TiedEntry& tied : entries) {
    marks[tied.result].resize(gradients[tied.result].count());
    marks[tied.result][tied.entry] = true;
  }
  return marks;
}

}  // namespace

void judge_doubtful_ties(Trial& trial, const Tensors& cotangents, const Places& wrt, const Tensors& gradients,
                         const DoubtfulTies& doubts, Verdicts& verdicts) {
  if (doubts.empty() || has_failure(verdicts)) return;
  const TiedEntries shared = doubts.with_other_sums();
  const TiedEntries large = doubts.with_large_shares();
  if (entries_of(*trial.forward().oracle_graph()) > kMostEntriesOfDifferences) {
    CheckResult& verdict = verdicts[(shared.empty() ? large : shared)[0].result];
    verdict.status = Status::inconclusive;
    verdict.message =
        "it differs from the oracle at kinks or ties, and is too large for the differences that judge those";
    return;
  }
  Differencer differencer(trial, trial.forward());
  if (!differencer) return;
  GradientDifferences differences(trial, differencer, cotangents, std::nullopt, Effort::confirm);
  const std::vector<Variable> variables = variables_of(trial, wrt);
  std::vector<ClaimedGradient> claimed;
  for (const Tensor& gradient : as_doubles(gradients))
    claimed.push_back(
        {&variables[claimed.size()], gradient, {DType::float64, variables[claimed.size()].values.shape()}});
  for (const TiedEntries* entries : {&shared, &large}) {
    for (const TiedEntry& tied : *entries) claimed[tied.result].tolerance.entries<double>()[tied.entry] = tied.allowed;
  }

  const EntryMarks known = marks_of(large, gradients);
  for (const TiedEntry& tied : large) {
    const Kinks kinks = find_kinks(differences, claimed[tied.result], {tied.entry}, known[tied.result]);
    if (!kinks.failure) continue;
    verdicts[tied.result] = *kinks.failure;
    return;
  }
  const Shares shares = check_shares(differences, claimed, marks_of(shared, gradients));
  if (shares.failure) verdicts[shares.gradient] = *shares.failure;
}

}  // namespace opvet
