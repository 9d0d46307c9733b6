#include "check/tiles/tile_ties.hpp"

#include "check/gradient/kinks.hpp"
#include "check/gradient/ties.hpp"
#include "check/tiles/large_case.hpp"
#include "check/tiles/tie_slice.hpp"

namespace opvet {
namespace {

// Differences hold several float64 copies of each value. For so many entries, that is some gigabytes.
constexpr double kMostEntriesOfDifferences = 0x1p27;

// A kernel's gradients, and the ties of them that differences are to judge.
struct TieQuestion {
  Tensors cotangents;
  Places wrt;
  Tensors gradients;
  TiedEntries with_other_sums;
  TiedEntries with_large_shares;
};

EntryMarks marks_of(const TiedEntries& entries, const Tensors& gradients) {
  EntryMarks marks(gradients.size());
  for (const TiedEntry& tied : entries) {
    marks[tied.result].resize(gradients[tied.result].count());
    marks[tied.result][tied.entry] = true;
  }
  return marks;
}

Shares judge_by_differences(Trial& trial, const TieQuestion& question, bool only_oracle) {
  Differencer differencer(trial, trial.forward(), only_oracle);
  if (!differencer) return {};
  GradientDifferences differences(trial, differencer, question.cotangents, std::nullopt, Effort::confirm);
  const std::vector<Variable> variables = variables_of(trial, question.wrt);
  std::vector<ClaimedGradient> claimed;
  for (const Tensor& gradient : as_doubles(question.gradients))
    claimed.push_back(
        {&variables[claimed.size()], gradient, {DType::float64, variables[claimed.size()].values.shape()}});
  for (const TiedEntries* entries : {&question.with_other_sums, &question.with_large_shares}) {
    for (const TiedEntry& tied : *entries) claimed[tied.result].tolerance.entries<double>()[tied.entry] = tied.allowed;
  }
  const EntryMarks known = marks_of(question.with_large_shares, question.gradients);
  for (const TiedEntry& tied : question.with_large_shares) {
    const Kinks kinks = find_kinks(differences, claimed[tied.result], {tied.entry}, known[tied.result]);
    if (kinks.failure) return {kinks.failure, tied.result};
  }
  return check_shares(differences, claimed, marks_of(question.with_other_sums, question.gradients));
}

TieQuestion question_in(const TieSlice& slice, const TieQuestion& whole) {
  TieQuestion question{slice.cotangents, {}, {}, whole.with_other_sums, whole.with_large_shares};
  for (const auto& [result, part] : slice.parts) {
    question.wrt.push_back(part.place);
    question.gradients.push_back(part_of(whole.gradients[result].reshaped(part.whole), part.box));
  }
  for (TiedEntries* entries : {&question.with_other_sums, &question.with_large_shares}) {
    for (TiedEntry& tied : *entries) {
      tied.entry = slice.parts.at(tied.result).entry_in_part(tied.entry);
      tied.result = std::distance(slice.parts.begin(), slice.parts.find(tied.result));
    }
  }
  return question;
}

// The differences are the oracle's, since no kernel takes a slice.
Shares judge_in_slice(const Trial& trial, const TieSlice& slice, const TieQuestion& whole) {
  Case spec;
  spec.name = trial.spec.name;
  spec.dtype = trial.spec.dtype;
  spec.graph = slice.computation.graph;
  spec.rounding = trial.spec.rounding;
  OracleDevice oracle;
  Trial own(spec, slice.computation.inputs,
            {.tested = {.device = &oracle, .is_built_in = true}, .seed = trial.setting.seed});
  Shares shares = judge_by_differences(own, question_in(slice, whole), true);
  if (!shares.failure) return shares;
  const auto& [result, part] = *std::next(slice.parts.begin(), static_cast<Index>(shares.gradient));
  CheckResult& failure = *shares.failure;
  failure.shape = whole.gradients[result].shape();
  failure.entries = whole.gradients[result].count();
  failure.map = {};
  for (Mismatch& mismatch : failure.worst)
    mismatch.index = unravel(part.entry_in_whole(flat_index(mismatch.index, part.box.size)), failure.shape);
  shares.gradient = result;
  return shares;
}

// Each doubt that has a slice is judged in that. Those that have none are left in the question.
Shares judge_in_slices(Trial& trial, const DoubtfulTies& doubts, TieQuestion& left) {
  const std::optional<Tiling> tiling = Tiling::create(*trial.forward().oracle_graph(), trial.spec.rounding);
  const OracleSetting setting = oracle_setting(trial);
  std::optional<TiledComputation> forward;
  if (tiling) forward.emplace(trial.forward(), *tiling, setting, trial.setting.watcher);
  for (const auto& [all, kind] : {std::pair(doubts.with_large_shares(), &TieQuestion::with_large_shares),
                                  std::pair(doubts.with_other_sums(), &TieQuestion::with_other_sums)}) {
    for (const TiedEntries& entries : all) {
      const auto slice = forward ? TieSlice::create(*forward, left.cotangents, left.wrt, entries) : std::nullopt;
      if (!slice || entries_of(slice->computation.graph) > kMostEntriesOfDifferences) {
        std::ranges::copy(entries, std::back_inserter(left.*kind));
        continue;
      }
      TieQuestion one{left.cotangents, left.wrt, left.gradients};
      one.*kind = entries;
      if (Shares shares = judge_in_slice(trial, *slice, one); shares.failure) return shares;
    }
  }
  return {};
}

}  // namespace

void judge_doubtful_ties(Trial& trial, const Tensors& cotangents, const Places& wrt, const Tensors& gradients,
                         const DoubtfulTies& doubts, Verdicts& verdicts) {
  if (doubts.empty() || has_failure(verdicts)) return;
  TieQuestion left{cotangents, wrt, gradients};
  Shares shares = judge_in_slices(trial, doubts, left);
  const TiedEntries& some = left.with_other_sums.empty() ? left.with_large_shares : left.with_other_sums;
  if (!shares.failure && !some.empty()) {
    if (entries_of(*trial.forward().oracle_graph()) > kMostEntriesOfDifferences) {
      verdicts[some[0].result].status = Status::inconclusive;
      verdicts[some[0].result].message =
          "it differs from the oracle at kinks or ties, and is too large for the differences that judge those";
      return;
    }
    shares = judge_by_differences(trial, left, false);
  }
  if (shares.failure) verdicts[shares.gradient] = *shares.failure;
}

}  // namespace opvet
