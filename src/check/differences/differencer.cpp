#include "check/differences/differencer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "check/trial/spoilt_calls.hpp"
#include "graph/decisions.hpp"

namespace opvet {
namespace {

template <class Predicate>
std::vector<std::size_t> claims_where(std::size_t count, Predicate holds) {
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < count; ++i) {
    if (holds(i)) places.push_back(i);
  }
  return places;
}

double longest_step(const Line& line) {
  double longest = 0;
  for (const Move& move : line.moves) longest = std::max(longest, std::fabs(move.step));
  return longest;
}

bool is_widest_already(const Computation& computation) {
  return !computation.is_user_op && is_all_float64(computation.graph) && is_packed(computation.inputs);
}

// Whether differences of a graph that is differentiated so many times can describe its next derivative.
bool has_slopes(const Graph& graph, int order) {
  const auto hides_slope = [](const Node& node) { return op_of(node) != nullptr && op_of(node)->hides_slope; };
  return std::ranges::none_of(graph.nodes, hides_slope) && (order == 0 || !has_decisions(graph));
}

}  // namespace

Differencer::Differencer(Trial& trial, const Computation& function, bool only_oracle)
    : Differencer(trial, function, Unstarted()) {
  start(only_oracle);
}

Differencer::Differencer(Trial& trial, const Computation& function, Unstarted /*tag*/)
    : trial_(trial), function_(function), is_of_forward_(&function == &trial.forward()) {}

void Differencer::start(bool only_oracle) {
  if (std::exchange(has_started_, true)) return;
  const bool has_oracle = trial_.has_oracle();
  const auto try_device = [&](const NamedDevice& candidate, DType narrowest) {
    if (run_ || candidate.device == nullptr || candidate.recording != nullptr) return;
    if (&candidate == &trial_.setting.tested && is_of_forward_ && is_widest_already(function_)) {
      run_ = WideRun{candidate.device, DType::float64, function_, as_doubles(trial_.outputs())};
    } else {
      run_ = run_widest(*candidate.device, function_, narrowest);
    }
    if (run_ && &candidate == &trial_.setting.tested && trial_.is_guarded() && function_.order == 0 &&
        is_far_from(run_->results, trial_.outputs(), function_)) {
      require_unspoilt(*candidate.device, run_->computation, run_->computation.inputs, run_->results);
    }
    if (run_ && function_.is_user_op) unit_ = working_unit(*run_, trial_.inputs().size(), trial_.random.fork("unit"));
    if (unit_ > unit_roundoff(DType::float32)) run_.reset();
    if (!run_) return;
    source_ = fmt::format("finite differences, {}{}", name_of(run_->dtype),
                          &candidate == &trial_.setting.tested ? "" : " on " + candidate.name);
  };

  if (has_oracle) {
    if (!has_slopes(*function_.oracle_graph(), function_.order)) return;
    // A trace takes as constant whatever its reference reads as a number, and a kernel's differences would not.
    if (!only_oracle && !trial_.spec.is_traced && !trial_.has_wrong_output && trial_.spec.rounding.is_native()) {
      try_device(trial_.setting.tested, DType::float64);
    }

    // The oracle resolves more than a kernel that computes in float32 inside.
    if (!run_ || unit_ > unit_roundoff(DType::float64)) {
      run_ = run_widest(oracle_, {*function_.oracle_graph(), {}, false, function_.inputs, function_.order},
                        DType::float64);
      source_ = "finite differences, float64 on reference";
      unit_ = unit_roundoff(DType::float64);
    }
  } else {
    for (const DType narrowest : {DType::float64, DType::float32}) {
      try_device(trial_.setting.tested, narrowest);
      try_device(trial_.setting.baseline, narrowest);
    }
  }
  if (run_ && !has_signs_of_tested()) run_.reset();
  if (!run_) return;
  request_ = {.graph = run_->computation.graph, .inputs = run_->computation.inputs};
  origin_ = as_doubles(request_.inputs);
  noise_ = ResultNoise(*run_, unit_);
}

// With other signs of a decomposition's vectors, the wide run may be of another function.
bool Differencer::has_signs_of_tested() {
  if (trial_.signs().empty() || (function_.order == 0 && trial_.freedom.whole != nullptr)) return true;
  if (function_.order > 0 && trial_.setting.tested.recording != nullptr) return false;
  const Tensors tested = as_doubles(function_.order == 0 ? trial_.outputs() : trial_.run(function_));
  const Tensors wide = function_.order == 0 ? trial_.aligned(run_->results, tested) : run_->results;
  return std::ranges::equal(tested, wide, [](const Tensor& a, const Tensor& b) {
    const double limit = root_mean_square(b) * steps::kShareOfSameSigns;
    return a && b && std::ranges::equal(a.entries<double>(), b.entries<double>(), [&](double x, double y) {
             return std::fabs(x - y) <= limit;
           });
  });
}

void Differencer::project(const Tensors& weights, const Tensors& slots, Index slot_count) {
  request_.projections.assign(weights.size(), {});
  request_.slot_count = slot_count;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    Projection& projection = request_.projections[i];
    projection.weights = weights[i];
    if (!slots.empty()) projection.slots = slots[i];
    if (function_.order > 0 || !trial_.freedom || trial_.freedom.vectors[i] == Vectors::none) continue;
    projection.vectors = trial_.freedom.vectors[i];
    projection.anchor = trial_.outputs()[i].cast(DType::float64);
  }
  noise_.project(request_.projections, slot_count);
}

// One for each open claim.
Differences Differencer::evaluate(const std::vector<Line>& lines, const std::vector<Claim>& claims, const Open& open,
                                  double scale, bool extrapolate) {
  std::map<Index, Index> direction_of_group;
  std::vector<bool> is_added(lines.size());
  request_.directions.clear();
  request_.extrapolate = extrapolate;
  for (const std::size_t place : open) {
    const std::size_t line = claims[place].line;
    if (is_added[line]) continue;
    is_added[line] = true;
    const auto [found, is_new] = direction_of_group.try_emplace(lines[line].group, std::ssize(request_.directions));
    if (is_new) request_.directions.emplace_back();
    for (const Move& move : lines[line].moves)
      request_.directions[found->second].push_back({move.input, move.entry, move.step * scale});
  }
  const Differences all = open.empty() ? Differences() : run_->device->differences(request_);
  Differences chosen;
  chosen.reserve(open.size());
  for (const std::size_t place : open) {
    chosen.push_back(
        all[direction_of_group[lines[claims[place].line].group] * request_.slot_count + claims[place].slot]);
  }
  return chosen;
}

std::vector<double> Differencer::central(const std::vector<Line>& lines, const std::vector<Claim>& claims,
                                         Patience patience) {
  request_.may_give_up = patience == Patience::limited;
  const Differences differences =
      evaluate(lines, claims, claims_where(claims.size(), [](std::size_t) { return true; }), 1, false);
  std::vector<double> changes(claims.size());
  std::ranges::transform(differences, changes.begin(), &Difference::near);
  return changes;
}

// By the formulas in step_constants.hpp.
Differencer::Round Differencer::round_of(const Difference& difference, Index slot, double scale, double step) const {
  const double change = (4 * difference.near - difference.far) / 3;
  const double truncation =
      steps::kTruncationFactor * std::fabs(difference.near - difference.far) + steps::kJumpFactor * difference.jump;
  // A moved entry is itself rounded.
  const double rounding = kRoundingsOfWideResult * unit_ / relative_step() * std::fabs(change) / scale;
  const double noise = noise_.of(slot) + rounding;
  const Slope slope{
      change / scale, (truncation + noise) / scale,
      difference.jump > std::max(steps::kNoisesInKink * noise, steps::kLeastShareOfKink * std::fabs(change))};
  // A step that leaps over a pole, or over a whole rise as of a sigmoid, may give a small error bound that is wrong. So
  // a round counts only if the function is straight along it, and either clearly sloped or tried at a very short step.
  const bool is_straight = truncation <= noise_.unseen_bend(slot) + rounding;
  return {
      slope, truncation / scale,
      is_straight && (slope.error < std::fabs(slope.change) / steps::kClearMargin || step <= steps::kSurelyLocalStep)};
}

// The least share of the line's steps that its entries still resolve.
double Differencer::least_scale(const Line& line) const {
  double scale = steps::kLeastScale;
  for (const Move& move : line.moves) {
    scale = std::max(scale, steps::kLeastRoundingsInStep * unit_ *
                                std::fabs(origin_[move.input].entries<double>()[move.entry] / move.step));
  }
  return scale;
}

// Shortens the step while that helps. Of the rounds that are local, it keeps the one with the least error. A later
// round that contradicts it wins, since the longer step must then have missed something.
void Differencer::extrapolate(const std::vector<Line>& lines, const std::vector<Claim>& claims, Open open,
                              Effort effort, std::vector<Slope>& slopes) {
  std::vector<Round> previous(claims.size());
  std::vector<Round> chosen(claims.size());
  std::vector<std::optional<std::pair<double, double>>> limits(lines.size());  // the longest step, and the least scale
  for (double scale = 1; !open.empty(); scale /= steps::kShortening) {
    const Differences differences = evaluate(lines, claims, open, scale, true);
    Open still_open;
    for (std::size_t i = 0; i < open.size(); ++i) {
      const Claim& claim = claims[open[i]];
      auto& limit = limits[claim.line];
      if (!limit) limit.emplace(longest_step(lines[claim.line]), least_scale(lines[claim.line]));
      Round round = round_of(differences[i], claim.slot, scale, scale * limit->first);
      const Round before = std::exchange(previous[open[i]], round);

      const bool has_not_grown = round.truncation <= steps::kMostGrowthOfTruncation * before.truncation;

      const bool nears_noise = !trial_.has_oracle() && round.slope.is_kink && has_not_grown &&
                               steps::kKinkAboveNoise * noise_.of(claim.slot) / scale > round.truncation &&
                               scale < steps::kScaleOfSureKink;
      const bool is_last = scale / steps::kShortening < limit->second || nears_noise;
      round.is_local |= is_last && has_not_grown;
      if (round.is_local && has_not_grown && before.slope.error < round.slope.error &&
          round.slope.agrees_with(before.slope)) {
        round.slope = before.slope;
      }
      Round& best = chosen[open[i]];
      const bool has_improved = round.slope.error < best.slope.error;
      if (!best.is_local || (round.is_local && has_improved) || !round.slope.agrees_with(best.slope)) best = round;
      Slope& slope = slopes[open[i]] = best.slope;
      slope.is_settled = best.is_local && std::isfinite(before.slope.error) && round.slope.agrees_with(before.slope);
      // The next round's noise alone would be this much.
      const double floor = std::max(steps::kShortening * noise_.of(claim.slot) / scale, claim.tolerance);
      const bool is_sharp = effort == Effort::confirm || (best.is_local && (slope.error <= floor || !has_improved));
      const bool is_refuted =
          slope.refutes(claim) &&
          (slope.error < std::fabs(slope.change - claim.change) / steps::kClearMargin || !has_improved);
      const bool is_done = slope.supports(claim) ? is_sharp : is_refuted || !std::isfinite(noise_.of(claim.slot));
      if (!is_done && !is_last) still_open.push_back(open[i]);
    }
    open = std::move(still_open);
  }
}

// Extrapolation takes four calls a round, and central differences two. Where the step must be shortened anyway, the
// latter go first, for as long as the gap falls with the square of the step. Gives the claims that stay open.
Differencer::Open Differencer::try_shorter_steps(const std::vector<Line>& lines, const std::vector<Claim>& claims,
                                                 Open open, std::vector<Slope>& slopes) {
  std::vector<Slope> last = slopes;
  Open falling = open;
  std::erase_if(falling, [&](std::size_t i) { return !(slopes[i].excess(claims[i]) > steps::kExcessForShorterSteps); });
  for (double scale = 1 / steps::kShortening; !falling.empty() && scale > steps::kScaleBeyondShorterSteps;
       scale /= steps::kShortening) {
    const Differences differences = evaluate(lines, claims, falling, scale, false);
    Open still_falling;
    for (std::size_t k = 0; k < falling.size(); ++k) {
      const std::size_t i = falling[k];
      const double truncation = (last[i].change - claims[i].change) / (steps::kShortening * steps::kShortening);
      last[i] = {differences[k].near / scale, steps::kShortening * last[i].error};
      const double unexplained = std::fabs(last[i].change - claims[i].change - truncation);
      if (last[i].supports(claims[i])) {
        slopes[i] = last[i];
      } else if (unexplained <= last[i].error + std::fabs(truncation) * steps::kSquareLawTolerance) {
        still_falling.push_back(i);
      }
    }
    falling = std::move(still_falling);
  }
  std::erase_if(open, [&](std::size_t i) { return slopes[i].supports(claims[i]); });
  return open;
}

// Steps follow the size of the inputs, which for tiny ones may be lost in the rounding of the results.
void Differencer::retry_at_unit_scale(std::vector<Line> lines, const std::vector<Claim>& claims,
                                      std::vector<Slope>& slopes) {
  std::vector<double> factors;
  factors.reserve(lines.size());
  for (const Line& line : lines) factors.push_back(relative_step() / std::exp2(std::logb(longest_step(line))));
  const Open unresolved = claims_where(claims.size(), [&](std::size_t i) {
    const double factor = factors[claims[i].line];
    return factor > steps::kLeastGainOfUnitScale && std::isfinite(factor) &&
           slopes[i].error > steps::kResolvedShare * std::fabs(slopes[i].change);
  });
  if (unresolved.empty()) return;
  for (std::size_t line = 0; line < lines.size(); ++line) {
    for (Move& move : lines[line].moves) move.step *= factors[line];
  }
  const Differences differences = evaluate(lines, claims, unresolved, 1, true);
  for (std::size_t i = 0; i < unresolved.size(); ++i) {
    const double factor = factors[claims[unresolved[i]].line];
    const Round round = round_of(differences[i], claims[unresolved[i]].slot, 1, kInfinity);
    const Slope slope{round.slope.change / factor, round.slope.error / factor, false, true};
    Slope& best = slopes[unresolved[i]];
    if (round.is_local && slope.error < best.error && slope.agrees_with(best)) best = slope;
  }
}

// The float64 kernel of a narrower case is not the one under test, so the oracle overrules it.
void Differencer::ask_oracle(const std::vector<Line>& lines, const std::vector<Claim>& claims,
                             std::vector<Slope>& slopes) {
  const Open refuted = claims_where(claims.size(), [&](std::size_t i) { return slopes[i].refutes(claims[i]); });
  if (refuted.empty() || !trial_.has_oracle() || run_->device == &oracle_ || trial_.spec.dtype == DType::float64)
    return;
  Differencer second(trial_, function_, true);
  if (!second) return;
  second.request_.projections = request_.projections;
  second.request_.slot_count = request_.slot_count;
  second.noise_.project(request_.projections, request_.slot_count);
  second.noise_.derive(trial_, function_);
  second.extrapolate(lines, claims, refuted, Effort::confirm, slopes);
}

// Later rounds would mend a difference that a call spoilt, so the worst few are first taken again as they were.
void Differencer::require_repeatable(const std::vector<Line>& lines, const std::vector<Claim>& claims, Open doubtful,
                                     const std::vector<Slope>& slopes) {
  if (run_->device != &trial_.device() || !trial_.is_guarded()) return;
  const auto badness = [&](std::size_t i) {
    return std::isfinite(slopes[i].change) ? slopes[i].excess(claims[i]) : kInfinity;
  };
  const auto last = doubtful.begin() + std::min(std::ssize(doubtful), steps::kMostRepeatedClaims);
  std::ranges::partial_sort(doubtful, last, std::greater(), badness);
  doubtful.erase(last, doubtful.end());
  const Differences again = evaluate(lines, claims, doubtful, 1, false);
  for (std::size_t k = 0; k < doubtful.size(); ++k) {
    const Slope& first = slopes[doubtful[k]];
    const double allowed = steps::kErrorsInRepeat * (first.error + claims[doubtful[k]].tolerance);
    if (std::isfinite(first.change) == std::isfinite(again[k].near) &&
        !(std::fabs(first.change - again[k].near) > allowed))
      continue;
    throw DeviceFailure(Guard::unrepeatable,
                        fmt::format("unrepeatable: a call for {} gave another result the second time", source_));
  }
}

std::vector<Slope> Differencer::measure(const std::vector<Line>& lines, const std::vector<Claim>& claims, Effort effort,
                                        Patience patience) {
  const std::vector<double> changes = central(lines, claims, patience);
  std::vector<Slope> slopes(claims.size());

  const double truncation = effort == Effort::confirm && trial_.has_oracle() ? steps::kTruncationBesideOracle : 0;
  const auto doubtful = [&] {
    return claims_where(claims.size(), [&](std::size_t i) {
      slopes[i] = {changes[i],
                   noise_.of(claims[i].slot) +
                       (kRoundingsOfWideResult * unit_ / relative_step() + truncation) * std::fabs(changes[i])};
      return !slopes[i].supports(claims[i]) && std::isfinite(noise_.of(claims[i].slot));
    });
  };
  if (!doubtful().empty()) {
    noise_.measure(trial_, *run_);
    require_repeatable(lines, claims, doubtful(), slopes);
    const bool resolves_in_float64 = effort == Effort::resolve && is_in_float64();
    extrapolate(lines, claims, resolves_in_float64 ? try_shorter_steps(lines, claims, doubtful(), slopes) : doubtful(),
                effort, slopes);
  }
  const Open refuted = claims_where(claims.size(), [&](std::size_t i) { return slopes[i].refutes(claims[i]); });
  if (!refuted.empty() && trial_.has_oracle() && effort == Effort::confirm && !noise_.is_derived()) {
    noise_.derive(trial_, function_);
    extrapolate(lines, claims, refuted, effort, slopes);
  }
  if (effort == Effort::resolve) retry_at_unit_scale(lines, claims, slopes);
  ask_oracle(lines, claims, slopes);
  has_met_kink_ |= std::ranges::any_of(slopes, &Slope::is_kink);
  return slopes;
}

}  // namespace opvet
