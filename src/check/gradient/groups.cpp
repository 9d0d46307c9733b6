#include "check/gradient/groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "check/gradient/cost.hpp"
#include "check/gradient/method.hpp"

namespace opvet {
namespace {

// Groups are small enough to show one entry that is off by this share, where the calls allow it.
constexpr double kWantedBlur = 0.5;
// Each group takes two calls. So many are made whatever they cost, and more where the budget has room.
constexpr double kGroupsAtAnyCost = 256;
// The places in a slice that also move alone.
constexpr Index kSinglePlaces = 16;
// A refuted group is only a suspect, so a few of the worst are enough to find the entry.
constexpr std::size_t kMostSuspects = 4;

class Groups {
 public:
  Groups(GradientDifferences& differences, const ClaimedGradient& gradient)
      : differences_(differences),
        gradient_(gradient),
        slices_(differences.trial(), *gradient.variable),
        steps_(gradient.values.count()) {
    Random random = differences.trial().random.fork("groups").fork(gradient.variable->name);
    for (Index entry = 0; entry < gradient.values.count(); ++entry) {
      const double share = in_few_bits(random.away_from_zero());
      if (std::isfinite(value(entry))) steps_[entry] = share * differences.step_of(gradient, entry);
    }
  }

  Probed judge() {
    const EntrySizes sizes = entry_sizes();
    const Index count = group_count(sizes);
    CheckResult verdict = judge_singles(count == slices_.length());
    if (is_failure(verdict.status)) return {verdict};
    verdict = {.source = differences_.differencer().source(),
               .shape = gradient_.values.shape(),
               .entries = gradient_.values.count()};

    lay_out(count);
    differences_.differencer().project(differences_.weights(), slices_.slots(), slices_.count());
    const std::vector<Slope> slopes = differences_.differencer().measure(
        lines_, claims_, Effort::resolve,
        static_cast<double>(count) > kGroupsAtAnyCost ? Patience::limited : Patience::unlimited);
    std::vector<std::size_t> suspects;
    std::vector<double> errors;
    for (std::size_t i = 0; i < claims_.size(); ++i) {
      if (slopes[i].refutes(claims_[i])) suspects.push_back(i);
      const bool is_judged = slopes[i].supports(claims_[i]) || slopes[i].refutes(claims_[i]);
      errors.push_back(is_judged ? slopes[i].error + claims_[i].tolerance : kInfinity);
    }
    std::ranges::sort(suspects, std::greater(), [&](std::size_t i) { return slopes[i].excess(claims_[i]); });
    suspects.resize(std::min(suspects.size(), kMostSuspects));
    for (const std::size_t suspect : suspects) {
      CheckResult found = differences_.narrow_down(gradient_, line_of(claims_[suspect]));
      if (!is_failure(found.status)) continue;
      found.message = "a group of entries disagrees, and narrows down to this one; others may differ too";
      return {found};
    }
    if (errors.empty()) return {verdict};
    const auto median = errors.begin() + std::ssize(errors) / 2;
    std::ranges::nth_element(errors, median);
    return sizes.rate(verdict, *median);
  }

 private:
  double value(Index entry) const { return gradient_.values.entries<double>()[entry]; }
  double moved_tolerance(Index entry) const {
    return steps_[entry] == 0 ? 0 : gradient_.tolerance.entries<double>()[entry] * steps_[entry];
  }

  EntrySizes entry_sizes() const {
    std::vector<double> sizes;
    for (Index entry = 0; entry < std::ssize(steps_); ++entry) {
      if (steps_[entry] != 0) sizes.push_back(std::fabs(steps_[entry] * value(entry)));
    }
    return EntrySizes(std::move(sizes));
  }

  // The allowed errors of m entries add up to √m times their rms.
  Index group_count(const EntrySizes& sizes) const {
    long double squares = 0;
    for (Index entry = 0; entry < std::ssize(steps_); ++entry)
      squares += std::pow(static_cast<long double>(moved_tolerance(entry)) / (kWantedBlur * sizes.carrying), 2);
    const double wanted = std::ceil(static_cast<double>(squares) / static_cast<double>(slices_.count()));
    const CallBudget budget = affordable_calls(differences_.trial());
    const double most = std::max(kGroupsAtAnyCost, budget.alone / 2);
    // Where even the most groups could not see, their calls would be in vain.
    const bool can_see = wanted * kWantedBlur * kWantedBlur <= most;
    const double count =
        std::max(can_see ? std::min(wanted, most) : 1, std::min(budget.beside_baseline / 2, kGroupsAtAnyCost));
    return std::clamp<Index>(static_cast<Index>(count), 1, slices_.length());
  }

  CheckResult judge_singles(bool groups_are_single) {
    std::vector<Index> entries;
    const Index stride = std::max<Index>(slices_.length() / kSinglePlaces, 1) | 1;  // odd, to leave a column
    for (Index entry = 0; entry < std::ssize(steps_) && !groups_are_single; ++entry) {
      if ((slices_.length() - 1 - slices_.place_in_slice(entry)) % stride == 0) entries.push_back(entry);
    }
    const auto singles = differences_.lines_of(gradient_, entries);
    CheckResult verdict = differences_.verdict_on(gradient_, singles, differences_.measure(singles));
    verdict.undecided = 0;
    verdict.message = fmt::format("in a sample of {} entries, {} differ", singles.entries.size(), verdict.mismatches);
    return verdict;
  }

  // A group may be off by the norm of its allowed errors. That can be tight, since only single entries can fail the
  // check.
  void lay_out(Index count) {
    lines_.resize(count);
    std::vector<Claim> claims(count * slices_.count());
    for (Index entry = 0; entry < std::ssize(steps_); ++entry) {
      if (steps_[entry] == 0) continue;
      const Index group = slices_.place_in_slice(entry) % count;
      lines_[group].group = group;
      gradient_.variable->add_move(lines_[group].moves, entry, steps_[entry]);
      Claim& claim = claims[group * slices_.count() + slices_.slice_of(entry)];
      claim = {static_cast<std::size_t>(group), slices_.slice_of(entry), claim.change + steps_[entry] * value(entry),
               std::hypot(claim.tolerance, moved_tolerance(entry))};
    }
    std::ranges::copy_if(claims, std::back_inserter(claims_),
                         [](const Claim& claim) { return claim.tolerance > 0 || claim.change != 0; });
  }

  Line line_of(const Claim& claim) const {
    Line line;
    std::ranges::copy_if(lines_[claim.line].moves, std::back_inserter(line.moves),
                         [&](const Move& move) { return slices_.slice_of(move.entry) == claim.slot; });
    return line;
  }

  GradientDifferences& differences_;
  const ClaimedGradient& gradient_;
  Slices slices_;
  std::vector<double> steps_;  // by entry; 0 for one that is left out
  std::vector<Line> lines_;    // by group
  std::vector<Claim> claims_;  // one for each group in each slice
};

}  // namespace

Probed judge_in_groups(GradientDifferences& differences, ClaimedGradient gradient) {
  Variable variable = *gradient.variable;
  if (variable.measured_axes.empty())
    variable.measured_axes = measured_axes_of(differences.trial(), differences.differencer(), variable);
  gradient.variable = &variable;
  return Groups(differences, gradient).judge();
}

}  // namespace opvet
