#include "check/derivative/slopes.hpp"

namespace opvet {
namespace {

class SlopeJudge {
 public:
  SlopeJudge(const ProductDirections& directions, Differencer& differencer) : directions_(directions) {
    for (const Tensor& row : directions.rows) add_line(row, differencer.relative_step());
    project_on_entries(differencer);
  }

  const std::vector<Line>& lines() const { return lines_; }

  void add_claims(std::size_t result, const ClaimedDerivative& claimed, std::vector<Claim>& claims) const {
    const Index width = first_slots_[result + 1] - first_slots_[result];
    for (Index entry = 0; entry < claimed.actual.count(); ++entry) {
      const double step = steps_[entry / width];
      const double tolerance = claimed.tolerance.entries<double>()[entry];
      if (step == 0 || !std::isfinite(tolerance) || mirror(result, entry % width) < entry % width) continue;
      claims.push_back({.line = static_cast<std::size_t>(entry / width),
                        .slot = first_slots_[result] + entry % width,
                        .change = step * claimed.actual.entries<double>()[entry],
                        .tolerance = step * tolerance});
    }
  }

  struct Measured {
    Tensor expected;
    Tensor allowed;
    Resolved resolved = Resolved::only_zeros;
  };

  Measured measured(std::size_t result, const Tensor& actual, const std::vector<Claim>& claims,
                    const std::vector<Slope>& slopes) const {
    const Index first = first_slots_[result];
    const Index width = first_slots_[result + 1] - first;
    Measured found{actual.clone(), Tensor::filled(DType::float64, actual.shape(), kInfinity)};
    for (std::size_t k = 0; k < claims.size(); ++k) {
      const Claim& claim = claims[k];
      const Slope& slope = slopes[k];
      if (claim.slot < first || claim.slot >= first + width) continue;
      if (slope.change != 0) found.resolved = std::max(found.resolved, Resolved::nothing);
      if (!slope.supports(claim) && !slope.refutes(claim)) continue;
      if (std::fabs(slope.change) > slope.error + claim.tolerance) found.resolved = Resolved::something;
      const Index entry = static_cast<Index>(claim.line) * width + claim.slot - first;
      found.expected.entries<double>()[entry] = slope.change / steps_[claim.line];
      found.allowed.entries<double>()[entry] = (slope.error + claim.tolerance) / steps_[claim.line];
    }
    if (is_stuck()) found.resolved = Resolved::nothing;
    return found;
  }

 private:
  // Some direction would move an entry, and yet none has a step that it can take.
  bool is_stuck() const {
    return std::ranges::count(steps_, 0.0) == std::ssize(steps_) &&
           std::ranges::any_of(lines_, [](const Line& line) { return !line.moves.empty(); });
  }

  Index mirror(std::size_t result, Index entry) const {
    const Variable* variable = directions_.results[result].variable;
    return variable == nullptr ? entry : variable->mirror(entry);
  }

  // The direction times a step that suits all of its entries, which is 0 where one of them cannot move.
  void add_line(const Tensor& direction, double relative_step) {
    const std::vector<double> shares = direction.values();
    const Variable& moved = directions_.moved;
    Line line;
    line.group = std::ssize(lines_);
    double step = kInfinity;
    for (Index entry = 0; entry < std::ssize(shares); ++entry) {
      if (shares[entry] == 0) continue;
      step = std::min(step, moved.step(entry, relative_step, directions_.delta));
      line.moves.push_back({static_cast<std::int32_t>(moved.place), entry, shares[entry]});
    }
    if (line.moves.empty()) step = 0;
    for (Move& move : line.moves) move.step *= step;
    lines_.push_back(std::move(line));
    steps_.push_back(step);
  }

  // Each entry of each result gets a slot, which it shares with its mirror.
  void project_on_entries(Differencer& differencer) {
    Tensors weights(directions_.result_count);
    Tensors slots(weights.size());
    for (std::size_t i = 0; i < directions_.results.size(); ++i) {
      const SlopedResult& result = directions_.results[i];
      const std::span weight = (weights[result.place] = Tensor(DType::float64, result.shape)).entries<double>();
      const std::span slot = (slots[result.place] = Tensor(DType::int64, result.shape)).entries<Index>();
      for (Index entry = 0; entry < std::ssize(slot); ++entry) {
        weight[entry] = mirror(i, entry) == entry ? 1 : 0.5;
        slot[entry] = first_slots_.back() + std::min(entry, mirror(i, entry));
      }
      first_slots_.push_back(first_slots_.back() + std::ssize(slot));
    }
    differencer.project(weights, slots, first_slots_.back());
  }

  const ProductDirections& directions_;
  std::vector<Line> lines_;
  std::vector<double> steps_;          // by line
  std::vector<Index> first_slots_{0};  // by result
};

// Entries at a tie, or without a slope, are left undecided if the check would otherwise fail.
CheckResult verdict_on_slopes(const Tensor& actual, SlopeJudge::Measured& slopes, Estimate& estimate,
                              std::size_t result) {
  CheckResult verdict = tally(actual, slopes.expected, slopes.allowed);
  if (is_failure(verdict.status)) {
    for (const Mark mark : {Mark::tie, Mark::no_slope}) leave_undecided(slopes.allowed, estimate.marked(mark, result));
    verdict = tally(actual, slopes.expected, slopes.allowed);
  }
  verdict.resolution = resolution_of(slopes.expected, slopes.allowed);
  return verdict;
}

}  // namespace

std::vector<Resolved> judge_by_slopes(std::vector<ClaimedDerivative>& claimed, const ProductDirections& directions,
                                      Differencer& differencer, Estimate& estimate, Effort effort, Patience patience) {
  const SlopeJudge judge(directions, differencer);
  std::vector<Claim> claims;
  for (std::size_t i = 0; i < claimed.size(); ++i) {
    if (!claimed[i].verdict.has_failed()) judge.add_claims(i, claimed[i], claims);
  }
  const std::vector<Slope> slopes = differencer.measure(judge.lines(), claims, effort, patience);
  std::vector<Resolved> resolved(claimed.size(), Resolved::only_zeros);
  for (std::size_t i = 0; i < claimed.size(); ++i) {
    if (claimed[i].verdict.has_failed()) continue;
    SlopeJudge::Measured measured = judge.measured(i, claimed[i].actual, claims, slopes);
    CheckResult verdict = verdict_on_slopes(claimed[i].actual, measured, estimate, i);
    verdict.source = differencer.source();
    // Differences that only confirm stop as soon as they agree, so their values say nothing.
    if (effort == Effort::confirm && !is_failure(verdict.status)) {
      verdict.ratio.reset();
    } else {
      claimed[i].expected = measured.expected;
    }
    claimed[i].verdict.add(verdict);
    resolved[i] = measured.resolved;
  }
  return resolved;
}

}  // namespace opvet
