#include "check/gradient/gradient_differences.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "judge/compare/compare.hpp"
#include "judge/compare/range_outcomes.hpp"

namespace opvet {
namespace {

// Errors of separate entries add as random signs do, so their sum stays within this multiple of their norm.
constexpr double kNormsOfSummedErrors = 4;
// Weighted by their squares, the entries of a dense gradient are up to this many times its upper quartile.
constexpr double kSpreadOfDenseGradient = 4;
constexpr std::size_t kFewMoves = 8;  // halving these further would take as many calls as trying each

Claim claim_along(const ClaimedGradient& gradient, const Line& line, std::size_t place) {
  long double change = 0;
  long double squares = 0;
  double sum = 0;
  for (const Move& move : line.moves) {
    change += static_cast<long double>(gradient.values.entries<double>()[move.entry]) * move.step;
    const double tolerance = gradient.tolerance.entries<double>()[move.entry] * std::fabs(move.step);
    squares += static_cast<long double>(tolerance) * tolerance;
    sum += tolerance;
  }
  return {place, 0, static_cast<double>(change),
          std::min(sum, kNormsOfSummedErrors * static_cast<double>(std::sqrt(squares)))};
}

// Entries of one value may all err alike, so where they move alike their errors add up.
double tolerance_along_ties(const ClaimedGradient& gradient, const Line& line) {
  std::map<double, double> by_value;
  for (const Move& move : line.moves) {
    by_value[gradient.variable->values.entries<double>()[move.entry]] +=
        gradient.tolerance.entries<double>()[move.entry] * std::fabs(move.step);
  }
  double sum = 0;
  double norm = 0;
  for (const auto& tie : by_value) {
    sum += tie.second;
    norm = std::hypot(norm, tie.second);
  }
  return std::min(sum, kNormsOfSummedErrors * norm);
}

CheckResult unresolved_differences() {
  return verdict_of(Status::inconclusive, "finite differences resolve nothing here: an all-zero gradient would pass");
}

}  // namespace

std::vector<Index> all_entries(const Tensor& tensor) {
  std::vector<Index> entries(tensor.count());
  std::iota(entries.begin(), entries.end(), 0);
  return entries;
}

EntrySizes::EntrySizes(std::vector<double> sizes) {
  if (sizes.empty()) return;
  long double squares = 0;
  long double fourth_powers = 0;
  for (const long double size : sizes) {
    squares += size * size;
    fourth_powers += size * size * size * size;
  }
  const auto quartile = sizes.begin() + std::ssize(sizes) * 3 / 4;
  std::ranges::nth_element(sizes, quartile);
  upper_quartile = *quartile;
  carrying = squares > 0 ? std::max(upper_quartile,
                                    static_cast<double>(std::sqrt(fourth_powers / squares)) / kSpreadOfDenseGradient)
                         : 0;
}

Probed EntrySizes::rate(CheckResult verdict, double error) const {
  if (std::isfinite(error / upper_quartile)) verdict.resolution = error / upper_quartile;
  const double blur = carrying > 0 ? error / carrying : 0;
  if (blur > 1 && verdict.status == Status::passed) {
    verdict.status = Status::inconclusive;
    verdict.message = fmt::format(
        "finite differences show only an error of {:.3g} times an entry here; give the op a definition, or a baseline "
        "that has a gradient",
        blur);
  }
  return {verdict, blur};
}

GradientDifferences::GradientDifferences(Trial& trial, Differencer& differencer, Tensors weights,
                                         std::optional<double> delta, Effort effort)
    : trial_(trial),
      differencer_(differencer),
      weights_(as_doubles(std::move(weights))),
      delta_(delta),
      effort_(effort) {}

std::vector<Slope> GradientDifferences::measure(const std::vector<Line>& lines, const std::vector<Claim>& claims) {
  differencer_.project(weights_, {}, 1);
  return differencer_.measure(lines, claims, effort_);
}

double GradientDifferences::step_of(const ClaimedGradient& gradient, Index entry) const {
  const bool is_left =
      (!gradient.left.empty() && gradient.left[entry]) || !std::isfinite(gradient.tolerance.entries<double>()[entry]);
  return is_left || gradient.variable->mirror(entry) < entry
             ? 0
             : gradient.variable->step(entry, differencer_.relative_step(), delta_);
}

GradientDifferences::Entries GradientDifferences::lines_of(const ClaimedGradient& gradient,
                                                           const std::vector<Index>& entries,
                                                           std::optional<double> step) {
  const Slices slices(trial_, *gradient.variable);
  differencer_.project(weights_, slices.slots(), slices.count());
  Entries chosen;
  for (const Index entry : entries) {
    const double own_step = step_of(gradient, entry);
    if (own_step == 0) continue;
    Line& line = chosen.lines.emplace_back(Line{.group = slices.place_in_slice(entry)});
    gradient.variable->add_move(line.moves, entry, step.value_or(own_step));
    const double unit = chosen.unit(chosen.entries.size());
    chosen.claims.push_back({chosen.entries.size(), slices.slice_of(entry),
                             unit * gradient.values.entries<double>()[entry],
                             unit * gradient.tolerance.entries<double>()[entry]});
    chosen.entries.push_back(entry);
  }
  return chosen;
}

CheckResult GradientDifferences::verdict_on(const ClaimedGradient& gradient, const Entries& entries,
                                            const std::vector<Slope>& slopes) const {
  Tensor expected = gradient.values.clone();
  Tensor allowed = Tensor::filled(DType::float64, expected.shape(), kInfinity);
  bool sees_something = false;
  bool is_zero = true;
  std::size_t judged = 0;
  for (std::size_t i = 0; i < slopes.size(); ++i) {
    const Claim& claim = entries.claims[i];
    is_zero &= slopes[i].change == 0;
    if (!slopes[i].supports(claim) && !slopes[i].refutes(claim)) continue;
    ++judged;
    sees_something |= std::fabs(slopes[i].change) > slopes[i].error + claim.tolerance;
    for (const Move& move : entries.lines[i].moves) {
      expected.entries<double>()[move.entry] = slopes[i].change / entries.unit(i);
      double& limit = allowed.entries<double>()[move.entry] = (slopes[i].error + claim.tolerance) / entries.unit(i);
      if (is_right_overflow(gradient.values.entries<double>()[move.entry], expected.entries<double>()[move.entry],
                            limit, gradient.variable->dtype))
        limit = kInfinity;
    }
  }
  CheckResult verdict = tally(gradient.values, expected, allowed);
  if (verdict.status == Status::passed && effort_ == Effort::resolve && !is_zero) {
    if (2 * judged < slopes.size()) {
      verdict.status = Status::inconclusive;
      verdict.message = fmt::format("finite differences settle only {} of {} entries", judged, slopes.size());
    }
    if (!sees_something) verdict = unresolved_differences();
  }
  verdict.resolution = resolution_of(expected, allowed);
  verdict.source = differencer_.source();
  return verdict;
}

CheckResult GradientDifferences::full(const ClaimedGradient& gradient) {
  const Entries entries = lines_of(gradient, all_entries(gradient.values));
  CheckResult verdict = verdict_on(gradient, entries, measure(entries, Patience::limited));
  if (verdict.status != Status::passed || slice_length(trial_, *gradient.variable) == gradient.values.count())
    return verdict;
  // Entries were moved together, and only a dense direction shows whether the kernel keeps them apart.
  CheckResult dense = probe(gradient, 1).verdict;
  return is_failure(dense.status) ? dense : verdict;
}

Probed GradientDifferences::probe(const ClaimedGradient& gradient, int directions) {
  // One entry that is not finite would spoil a whole direction, so a few of them go one by one.
  constexpr std::size_t kMostSingles = 8;
  const auto is_finite = [&](Index entry) { return std::isfinite(gradient.values.entries<double>()[entry]); };
  std::vector<Index> singles;
  for (Index entry = 0; entry < gradient.values.count() && singles.size() < kMostSingles; ++entry) {
    if (!is_finite(entry) && step_of(gradient, entry) > 0) singles.push_back(entry);
  }
  if (!singles.empty()) {
    const Entries entries = lines_of(gradient, singles);
    CheckResult verdict = verdict_on(gradient, entries, measure(entries));
    if (is_failure(verdict.status)) return {verdict};
  }
  const Index lost =
      std::ranges::count_if(gradient.values.entries<double>(), [](double value) { return !std::isfinite(value); });
  if (effort_ == Effort::resolve && 2 * lost > gradient.values.count()) {
    return {verdict_of(Status::inconclusive,
                       "most entries are not finite, and finite differences cannot tell whether rightly")};
  }
  std::vector<Line> lines;
  std::vector<Claim> claims;
  std::vector<double> sizes;
  for (int direction = 0; direction < directions; ++direction) {
    Random random = trial_.random.fork("probe").fork(gradient.variable->name).fork(direction);
    const std::uint64_t salt = random.bits();
    Line& line = lines.emplace_back(Line{.group = direction});
    for (Index entry = 0; entry < gradient.values.count(); ++entry) {
      // One kink makes a whole direction uncertain. So the second one leaves exact zeros alone, and moves ties
      // together.
      const double value = gradient.variable->values.entries<double>()[entry];
      const double share = direction == 1 ? share_of_value(value, salt) : in_few_bits(random.away_from_zero());
      const double step = step_of(gradient, entry) * share;
      if (step == 0 || !is_finite(entry) || (direction == 1 && value == 0)) continue;
      gradient.variable->add_move(line.moves, entry, step);
      if (direction == 0) sizes.push_back(std::fabs(step * gradient.values.entries<double>()[entry]));
    }
    if (!line.moves.empty()) claims.push_back(claim_along(gradient, line, direction));
  }
  const std::vector<Slope> slopes = measure(lines, claims);

  CheckResult verdict{
      .source = differencer_.source(), .shape = gradient.values.shape(), .entries = gradient.values.count()};
  double least_error = kInfinity;
  bool sees_something = claims.empty();
  for (std::size_t i = 0; i < claims.size(); ++i) {
    if (claims[i].line == 1 && slopes[i].refutes(claims[i]))
      claims[i].tolerance = tolerance_along_ties(gradient, lines[1]);
    if (slopes[i].refutes(claims[i])) return {failure_along(gradient, lines[claims[i].line])};
    if (!slopes[i].supports(claims[i])) continue;
    verdict.ratio =
        std::max(verdict.ratio.value_or(0), slopes[i].change == claims[i].change ? 0 : slopes[i].excess(claims[i]));
    least_error = std::min(least_error, slopes[i].error + claims[i].tolerance);
    sees_something |= slopes[i].change == 0 || std::fabs(slopes[i].change) > slopes[i].error + claims[i].tolerance;
  }
  if (effort_ == Effort::resolve && !sees_something) return {unresolved_differences(), kInfinity};
  const Probed rated = EntrySizes(std::move(sizes)).rate(verdict, claims.empty() ? 0 : least_error);
  // Beside sharp evidence, differences have only to agree.
  verdict.resolution = rated.verdict.resolution;
  return effort_ == Effort::resolve ? rated : Probed{verdict, rated.blur};
}

CheckResult GradientDifferences::narrow_down(const ClaimedGradient& gradient, Line line) {
  while (line.moves.size() > kFewMoves) {
    auto middle = line.moves.begin() + std::ssize(line.moves) / 2;
    if (gradient.variable->mirror(middle->entry) < middle->entry) ++middle;
    const std::vector<Line> halves{{{line.moves.begin(), middle}, 0}, {{middle, line.moves.end()}, 1}};
    const std::vector<Claim> claims{claim_along(gradient, halves[0], 0), claim_along(gradient, halves[1], 1)};
    const std::vector<Slope> slopes = measure(halves, claims);
    const bool takes_second = std::isnan(slopes[1].excess(claims[1]))
                                  ? !std::isnan(slopes[1].change)
                                  : slopes[1].excess(claims[1]) > slopes[0].excess(claims[0]);
    line = halves[takes_second ? 1 : 0];
  }
  std::vector<Index> last(line.moves.size());
  std::ranges::transform(line.moves, last.begin(), &Move::entry);
  const Entries entries = lines_of(gradient, last);
  CheckResult verdict = verdict_on(gradient, entries, measure(entries));
  verdict.undecided = 0;
  return verdict;
}

CheckResult GradientDifferences::failure_along(const ClaimedGradient& gradient, const Line& line) {
  CheckResult verdict = narrow_down(gradient, line);
  if (is_failure(verdict.status)) {
    if (line.moves.size() > kFewMoves)
      verdict.message = "a random direction disagrees, and narrows down to this entry; others may differ too";
    return verdict;
  }
  verdict = verdict_of(
      Status::failed,
      "disagrees with the change of the results when all entries move at once, though no single entry stands out");
  verdict.source = differencer_.source();
  return verdict;
}

}  // namespace opvet
