#include "check/differencer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "graph/freedom.hpp"
#include "graph/oracle_call.hpp"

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

}  // namespace

double share_of_value(double value, std::uint64_t salt) {
  return std::round(64 * Noise(std::bit_cast<std::uint64_t>(value + 0.0) ^ salt)()) / 64;
}

Differencer::Differencer(Trial& trial, const Question& function, bool only_oracle)
    : trial_(trial), function_(function) {
  const bool has_oracle = trial.has_oracle();
  const auto try_party = [&](const Party& party, DType narrowest) {
    if (run_ || party.device == nullptr || party.recording != nullptr) return;
    run_ = run_widest(*party.device, function, narrowest);
    if (run_)
      source_ = fmt::format("finite differences, {}{}", name_of(run_->dtype),
                            &party == &trial.setting.tested ? "" : " on " + party.name);
  };
  const auto measure_unit = [&] {
    if (run_ && function.is_user_op) unit_ = working_unit(*run_, trial.inputs().size(), trial.random.fork("unit"));
  };
  if (has_oracle) {
    if (!only_oracle && !trial.has_wrong_output && trial.spec.compute == Compute::native) {
      try_party(trial.setting.tested, DType::float64);
    }
    measure_unit();
    // The oracle resolves more than a kernel that computes in float32 inside.
    if (!run_ || unit_ > unit_roundoff(DType::float64)) {
      run_ =
          run_widest(oracle_, {*function.oracle_graph(), {}, false, function.inputs, function.order}, DType::float64);
      source_ = "finite differences, float64 on reference";
      unit_ = unit_roundoff(DType::float64);
    }
  } else {
    for (const DType narrowest : {DType::float64, DType::float32}) {
      try_party(trial.setting.tested, narrowest);
      try_party(trial.setting.baseline, narrowest);
    }
    measure_unit();
  }
  if (run_ && !has_signs_of_tested()) run_.reset();
  if (!run_) return;
  request_ = {.graph = run_->question.graph, .inputs = run_->question.inputs};
  for (const Tensor& result : run_->results) {
    Tensor& noise = entry_noise_.emplace_back(DType::float64, result.shape());
    if (!result) continue;
    std::ranges::transform(result.entries<double>(), noise.entries<double>().begin(),
                           [&](double value) { return 4 * unit_ * std::fabs(value) + least_normal(run_->dtype); });
  }
}

// With other signs of a decomposition's vectors, the wide run may be of another function.
bool Differencer::has_signs_of_tested() {
  if (trial_.signs().empty() || (function_.order == 0 && trial_.freedom.whole != nullptr)) return true;
  if (function_.order > 0 && trial_.setting.tested.recording != nullptr) return false;
  const Tensors tested = as_doubles(function_.order == 0 ? trial_.outputs() : trial_.ask(function_));
  const Tensors wide = function_.order == 0 ? trial_.aligned(run_->results, tested) : run_->results;
  return std::ranges::equal(tested, wide, [](const Tensor& a, const Tensor& b) {
    const double limit = root_mean_square(b) / 1024;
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
  sum_noise();
}

void Differencer::sum_noise() {
  std::vector<long double> squares(request_.slot_count);
  for (std::size_t result = 0; result < request_.projections.size(); ++result) {
    const Projection& projection = request_.projections[result];
    for (Index i = 0; projection.weights && i < entry_noise_[result].count(); ++i) {
      const double weight = projection.weights.entries<double>()[i];
      const long double term =
          weight == 0 ? 0 : static_cast<long double>(weight) * entry_noise_[result].entries<double>()[i];
      squares[projection.slots ? projection.slots.entries<Index>()[i] : 0] += term * term;
    }
  }
  slot_noise_.resize(squares.size());
  std::ranges::transform(squares, slot_noise_.begin(),
                         [](long double sum) { return static_cast<double>(std::sqrt(sum)); });
}

// A = 8·rms(F(x+δ) − 2F(x) + F(x−δ))/√6 + 4u|F|, from random δ far below the step.
void Differencer::measure_noise() {
  if (std::exchange(has_measured_noise_, true)) return;
  constexpr int kDirections = 2;
  const double size = unit_ < 0x1p-40 ? 0x1p-40 : 0x1p-18;
  for (int direction = 0; direction < kDirections; ++direction) {
    std::vector<Tensors> sides;
    for (const double sign : {-1.0, 1.0}) {
      // A function of the value, so that ties stay tied and symmetric inputs symmetric.
      const std::uint64_t salt = trial_.random.fork(direction).bits();
      std::optional<Tensors> side = run_->run_moved(
          trial_.inputs().size(), [&](double x) { return x + sign * size * share_of_value(x, salt) * x; });
      if (!side) return;
      if (function_.order == 0 && trial_.freedom) align_signs(trial_.freedom.vectors, *side, run_->results);
      sides.push_back(std::move(*side));
    }
    for (std::size_t result = 0; result < entry_noise_.size(); ++result) {
      // Without an oracle, nothing else knows of terms that cancel.
      const double floor =
          trial_.has_oracle() || !run_->results[result] ? 0 : 8 * unit_ * root_mean_square(run_->results[result]);
      for (Index i = 0; i < run_->results[result].count(); ++i) {
        const auto change = [&](const Tensors& side) {
          return side[result].entries<double>()[i] - run_->results[result].entries<double>()[i];
        };
        const double noise = 8 * (change(sides[0]) + change(sides[1])) / std::sqrt(6.0 * kDirections);
        double& entry = entry_noise_[result].entries<double>()[i];
        if (std::isfinite(noise)) entry = std::hypot(entry, noise, floor);
      }
    }
  }
  sum_noise();
}

// Measured noise misses tails that a kernel loses altogether; the oracle's rounding model does not.
void Differencer::derive_noise() {
  if (!trial_.has_oracle() || std::exchange(has_derived_noise_, true)) return;
  const std::unique_ptr<Estimate> estimate = oracle_estimate(trial_, in_dtype(function_, DType::float64));
  estimate->complete();
  for (std::size_t result = 0; result < entry_noise_.size(); ++result) {
    const std::span noise = entry_noise_[result].entries<double>();
    const Tensor derived = estimate->allowed(result, Estimate::Allowance::likely);
    std::ranges::transform(noise, derived.entries<double>(), noise.begin(),
                           [](double a, double b) { return std::max(a, b); });
  }
  sum_noise();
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

std::vector<double> Differencer::central(const std::vector<Line>& lines, const std::vector<Claim>& claims) {
  const Differences differences =
      evaluate(lines, claims, claims_where(claims.size(), [](std::size_t) { return true; }), 1, false);
  std::vector<double> changes(claims.size());
  std::ranges::transform(differences, changes.begin(), &Difference::near);
  return changes;
}

// R = (4D₁ − D₂)/3, with truncation T = 2.5|D₁ − D₂| + 0.55|J| and noise N.
// A factor over 7/3 also covers all of R where the function jumps, as a gradient does at a kink.
Slope Differencer::slope_of(const Difference& difference, Index slot, double scale) const {
  const double change = (4 * difference.near - difference.far) / 3;
  const double truncation = 2.5 * std::fabs(difference.near - difference.far) + 0.55 * difference.jump;
  // A moved entry is itself rounded.
  const double noise = slot_noise_[slot] + 4 * unit_ / relative_step() * std::fabs(change) / scale;
  const bool is_kink = difference.jump > std::max(16 * noise, 1e-3 * std::fabs(change));
  return {change / scale, (truncation + noise) / scale, is_kink};
}

// Divides the step by 8 while that helps. It keeps the least error, but a later round that contradicts it wins.
void Differencer::extrapolate(const std::vector<Line>& lines, const std::vector<Claim>& claims, Open open,
                              Effort effort, std::vector<Slope>& slopes) {
  constexpr int kMostRounds = 8;
  std::vector<Slope> previous(claims.size());
  for (const std::size_t place : open) slopes[place] = {};
  double scale = 1;
  for (int round = 0; round < kMostRounds && !open.empty(); ++round, scale /= 8) {
    const Differences differences = evaluate(lines, claims, open, scale, true);
    Open still_open;
    for (std::size_t i = 0; i < open.size(); ++i) {
      const Claim& claim = claims[open[i]];
      Slope slope = slope_of(differences[i], claim.slot, scale);
      Slope& best = slopes[open[i]];
      const Slope before = std::exchange(previous[open[i]], slope);
      const bool has_improved = slope.error < best.error;
      if (has_improved || std::fabs(slope.change - best.change) > slope.error + best.error) best = slope;
      // A step that leaps over a function's whole rise gives an error as large as the slope, round after round.
      const bool is_local = best.error < std::fabs(best.change) / 4 ||
                            longest_step(lines[claim.line]) * scale <= 0x1p-11 ||
                            (best.is_kink && slope.error > before.error / 2 && slope.error < before.error * 2);
      best.is_settled = is_local && std::isfinite(before.error) &&
                        std::fabs(slope.change - before.change) <= slope.error + before.error;
      const double floor = std::max(2 * slot_noise_[claim.slot] / scale, claim.tolerance);
      const bool is_sharp =
          effort == Effort::confirm || best.error <= floor || (round > 0 && !has_improved && !best.is_kink);
      const bool is_refuted =
          best.refutes(claim) && (best.error < std::fabs(best.change - claim.change) / 4 || !has_improved);
      if (best.supports(claim) ? !is_sharp : !is_refuted && std::isfinite(slot_noise_[claim.slot]))
        still_open.push_back(open[i]);
    }
    open = std::move(still_open);
  }
}

// Steps follow the size of the inputs, which for tiny ones may be lost in the rounding of the results.
void Differencer::retry_at_unit_scale(const std::vector<Line>& lines, const std::vector<Claim>& claims, Effort effort,
                                      std::vector<Slope>& slopes) {
  if (effort == Effort::confirm) return;
  const Open blunt = claims_where(claims.size(), [&](std::size_t i) {
    return longest_step(lines[claims[i].line]) < relative_step() / 64 &&
           slopes[i].error > 1e-4 * std::fabs(slopes[i].change);
  });
  if (blunt.empty()) return;
  const double scale = std::ldexp(relative_step(), -std::ilogb(longest_step(lines[claims[blunt[0]].line])));
  const Differences differences = evaluate(lines, claims, blunt, scale, true);
  for (std::size_t i = 0; i < blunt.size(); ++i) {
    Slope slope = slope_of(differences[i], claims[blunt[i]].slot, scale);
    Slope& best = slopes[blunt[i]];
    slope.is_settled = slope.error < std::fabs(slope.change) / 4;
    if (slope.error < best.error && std::fabs(slope.change - best.change) <= slope.error + best.error) best = slope;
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
  second.derive_noise();
  second.extrapolate(lines, claims, refuted, Effort::confirm, slopes);
}

std::vector<Slope> Differencer::measure(const std::vector<Line>& lines, const std::vector<Claim>& claims,
                                        Effort effort) {
  const std::vector<double> changes = central(lines, claims);
  std::vector<Slope> slopes(claims.size());
  const auto doubtful = [&] {
    return claims_where(claims.size(), [&](std::size_t i) {
      slopes[i] = {changes[i], slot_noise_[claims[i].slot] + 4 * unit_ / relative_step() * std::fabs(changes[i])};
      return !slopes[i].supports(claims[i]) && std::isfinite(slot_noise_[claims[i].slot]);
    });
  };
  if (!doubtful().empty()) {
    measure_noise();
    extrapolate(lines, claims, doubtful(), effort, slopes);
  }
  const Open refuted = claims_where(claims.size(), [&](std::size_t i) { return slopes[i].refutes(claims[i]); });
  if (!refuted.empty() && trial_.has_oracle() && effort == Effort::confirm && !has_derived_noise_) {
    derive_noise();
    extrapolate(lines, claims, refuted, effort, slopes);
  }
  retry_at_unit_scale(lines, claims, effort, slopes);
  ask_oracle(lines, claims, slopes);
  has_met_kink_ |= std::ranges::any_of(slopes, &Slope::is_kink);
  return slopes;
}

}  // namespace opvet
