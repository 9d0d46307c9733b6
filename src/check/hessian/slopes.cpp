#include "check/hessian/slopes.hpp"

#include "check/compare/compare.hpp"

namespace opvet {

Line line_along(const Variable& moved, const Tensor& direction, double relative, std::optional<double> delta,
                double& step) {
  const std::vector<double> shares = direction.values();
  Line line;
  step = kInfinity;
  for (Index entry = 0; entry < std::ssize(shares); ++entry) {
    if (shares[entry] == 0) continue;
    step = std::min(step, moved.step(entry, relative, delta));
    line.moves.push_back({static_cast<std::int32_t>(moved.place), entry, shares[entry]});
  }
  if (line.moves.empty()) step = 0;
  for (Move& move : line.moves) move.step *= step;
  return line;
}

CheckResult verdict_on_slopes(const Tensor& actual, const Tensor& slopes, Tensor& allowed, Estimate& estimate,
                              std::size_t result, Effort effort) {
  CheckResult verdict = tally(actual, slopes, allowed);
  if (is_failure(verdict.status)) {
    for (const Mark mark : {Mark::tie, Mark::no_slope}) leave_undecided(allowed, estimate.marked(mark, result));
    verdict = tally(actual, slopes, allowed);
  }
  verdict.resolution = resolution_of(slopes, allowed);
  if (effort == Effort::confirm && !is_failure(verdict.status)) verdict.ratio.reset();
  return verdict;
}

}  // namespace opvet
