#include "check/gradient/ties.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "judge/compare/compare.hpp"

namespace opvet {
namespace {

struct Tie {
  double step = kInfinity;
  std::vector<std::pair<std::size_t, Index>> members;  // a gradient, and an entry of it
};

std::map<double, Tie> ties_by_value(const GradientDifferences& differences,
                                    const std::vector<ClaimedGradient>& gradients, const EntryMarks& ties) {
  std::map<double, Tie> by_value;
  for (std::size_t g = 0; g < gradients.size(); ++g) {
    for (Index entry = 0; entry < std::ssize(ties[g]); ++entry) {
      const double step = ties[g][entry] ? differences.step_of(gradients[g], entry) : 0;
      if (step == 0) continue;
      Tie& tie = by_value[gradients[g].variable->values.entries<double>()[entry]];
      tie.step = std::min(tie.step, step);
      tie.members.emplace_back(g, entry);
    }
  }
  return by_value;
}

// Equal values are a tie only where the results bend as they part. A half type has many equal values anyway.
bool bends_when_parted(const GradientDifferences& differences, Line line) {
  Random random = differences.trial().random.fork("parting");
  for (Move& move : line.moves) move.step *= in_few_bits(random.away_from_zero());
  // No slope supports a claim of NaN, so every round is taken.
  return differences.with_effort(Effort::resolve).measure({line}, {{.change = kNaN}})[0].is_kink;
}

}  // namespace

Shares check_shares(GradientDifferences& differences, const std::vector<ClaimedGradient>& gradients,
                    const EntryMarks& ties) {
  // Each line costs a few calls, so further ties share lines.
  constexpr std::size_t kMostLines = 32;
  const std::map<double, Tie> by_value = ties_by_value(differences, gradients, ties);
  std::vector<Line> lines(std::min(by_value.size(), kMostLines));
  std::vector<Claim> claims(lines.size());
  std::vector<const Tie*> first_tie(lines.size());
  std::size_t next = 0;
  for (const auto& [value, tie] : by_value) {
    const std::size_t line = next++ % kMostLines;
    lines[line].group = static_cast<Index>(claims[line].line = line);
    if (first_tie[line] == nullptr) first_tie[line] = &tie;
    for (const auto& [g, entry] : tie.members) {
      gradients[g].variable->add_move(lines[line].moves, entry, tie.step);
      const double unit = gradients[g].variable->mirror(entry) == entry ? tie.step : 2 * tie.step;
      claims[line].change += unit * gradients[g].values.entries<double>()[entry];
      claims[line].tolerance += unit * gradients[g].tolerance.entries<double>()[entry];
    }
  }
  const std::vector<Slope> slopes = differences.measure(lines, claims);
  Shares shares;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const double allowed = slopes[i].error + claims[i].tolerance;
    shares.sees_something |= slopes[i].supports(claims[i]) && std::fabs(slopes[i].change) > allowed;
    if (!slopes[i].refutes(claims[i])) continue;
    if (!differences.trial().has_oracle() && !bends_when_parted(differences, lines[i])) continue;
    const auto [g, entry] = first_tie[i]->members[0];
    const double step = first_tie[i]->step;
    CheckResult verdict = verdict_of(Status::failed, fmt::format("the shares of {} tied entries do not add up to their "
                                                                 "cotangent; the values below are their sums",
                                                                 lines[i].moves.size()));
    verdict.source = differences.differencer().source();
    verdict.shape = gradients[g].values.shape();
    verdict.entries = gradients[g].values.count();
    verdict.mismatches = std::ssize(lines[i].moves);
    verdict.ratio = slopes[i].excess(claims[i]);
    verdict.worst = {{unravel(entry, verdict.shape), claims[i].change / step, slopes[i].change / step, allowed / step}};
    return {verdict, g};
  }
  return shares;
}

EntryMarks repeated_values(const std::vector<ClaimedGradient>& gradients) {
  std::unordered_map<double, int> counts;
  for (const ClaimedGradient& gradient : gradients) {
    for (const double value : gradient.variable->values.entries<double>()) {
      if (gradient.values && std::isfinite(value)) ++counts[value];
    }
  }
  EntryMarks marks;
  for (const ClaimedGradient& gradient : gradients) {
    std::vector<bool>& own = marks.emplace_back();
    for (const double value : gradient.variable->values.entries<double>()) {
      if (gradient.values) own.push_back(std::isfinite(value) && counts[value] > 1);
    }
  }
  return marks;
}

}  // namespace opvet
