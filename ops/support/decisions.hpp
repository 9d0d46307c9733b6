#pragma once

#include "support/oracles.hpp"

// The oracle of an op that decides entry by entry.
namespace opvet {

inline bool always(const Signature& /*signature*/) { return true; }

// Of a value between two outcomes. A rounding gives its own outcomes back, and the bits of floats have no gaps.
template <class Real, class Decide>
bool is_outcome(Decide decide, Real value) {
  return requires { Decide::kHasNoGaps; }
  || decide(value) == value;
}

// One of the outcomes of a quantity that is known to within `margin`: the kernel's, if that is among them.
template <class Real, class Decide>
Real choose_outcome(Decision<Real>& decision, std::size_t entry, Real quantity, Real margin, Decide decide) {
  if (margin == 0 || !std::isfinite(quantity)) return decide(quantity);
  // A test for equality has its other outcome at zero, and not at either end.
  const Real nearest_zero = std::clamp<Real>(0, quantity - margin, quantity + margin);
  const auto [low, high] = std::minmax({decide(quantity - margin), decide(nearest_zero), decide(quantity + margin)});
  if (low == high) return low;
  const Real shown = decision.shown(entry);
  if (shown == low || shown == high || (shown > low && shown < high && is_outcome(decide, shown))) return shown;
  decision.most_ways = 2;
  if (decision.outcome == kNoOutcome) return decide(quantity);
  if (decision.outcome < kFirstDrawnOutcome) return decision.outcome == 0 ? low : high;
  const Real between = decide(quantity + margin * decision.uniform());
  if (between != low && between != high) return between;
  return decision.uniform() < 0 ? low : high;
}

// out[i] = decide(quantity(i, false)), for a monotone step function or a test for zero. quantity(i, true) is the same
// of the exact inputs. `least_share` of a quantity is open besides its own error.
template <class Real, class Quantity, class Decide>
void decide_entries(OracleCall<Real>& call, Quantity quantity, Decide decide, double least_share = 0) {
  Decision<Real>& decision = *call.decision;
  fill_output(call, [&](std::size_t i) -> Real {
    const Real now = quantity(i, false);
    if (call.pass == Pass::outcome)
      return choose_outcome(decision, i, now, decision.margin(i) + least_share * std::fabs(now), decide);
    if (decision.kept.empty()) return decide(now);
    const Real exact = quantity(i, true);
    if (now == exact && call.pass == Pass::exactness) decision.note_exact(i, call.out[0].size());
    if (now == exact || (std::isnan(now) && std::isnan(exact))) return decision.kept[i];
    if (!std::isfinite(now - exact)) return kNaN;
    if (call.pass == Pass::sample) decision.add_deviation(i, call.out[0].size(), now - exact);
    return decision.kept[i];
  });
}

// Likewise, where the quantity is the first input.
template <class Real, class Decide>
void decide_on_input(OracleCall<Real>& call, Decide decide, double least_share = 0) {
  const auto input = [&](std::size_t i, bool is_exact) { return (is_exact ? call.exact_in : call.in)[0][i]; };
  decide_entries(call, input, decide, least_share);
}

// Where decisions share a quantity, out[i] = on_side(i, side) for each entry whose gap(i) from their threshold is open.
// A margin beyond `reach` spans further thresholds, and is left as it is.
template <class Real, class Gap, class OnSide>
void keep_to_one_side(OracleCall<Real>& call, Gap gap, Real reach, OnSide on_side) {
  const Decision<Real>& decision = *call.decision;
  if (call.pass != Pass::outcome || decision.outcome == kNoOutcome || !decision.kin.shares_quantity) return;
  for (std::size_t i = 0; i < call.out[0].size(); ++i) {
    const bool is_open = std::fabs(gap(i)) < decision.margin(i) && decision.margin(i) < reach;
    if (is_open && call.out[0][i] != decision.shown(i)) call.out[0][i] = on_side(i, decision.side_of(i));
  }
}

// Any answer passes for the entries that `has_no_answer` picks, since devices disagree on them in good faith.
template <class Real, class Predicate>
void leave_to_convention(OracleCall<Real>& call, Predicate has_no_answer) {
  if (call.pass != Pass::exact && call.pass != Pass::conventions) return;
  for (std::size_t i = 0; i < call.out[0].size(); ++i) {
    if (!has_no_answer(i)) continue;
    if (call.pass == Pass::exact) call.amplitude().resize(call.out[0].size());
    (call.pass == Pass::exact ? call.amplitude()[i] : call.out[0][i]) = kNaN;
  }
}

}  // namespace opvet
