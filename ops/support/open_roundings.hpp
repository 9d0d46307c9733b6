#pragma once

#include "oracle/stretched_outcomes.hpp"
#include "support/decisions.hpp"

namespace opvet {

template <class Real, class Round>
void stretch_outcomes(OracleCall<Real>& call, Round round) {
  const Decision<Real>& decision = *call.decision;
  for (std::size_t i = 0; i < call.out[0].size(); ++i) {
    const Real middle = (round(call.in[0][i] - decision.margin(i)) + round(call.in[0][i] + decision.margin(i))) / 2;
    if (std::isnan(decision.shown(i)) && std::isfinite(middle))
      call.out[0][i] = middle + kStretchOfOutcomes * (call.out[0][i] - middle);
  }
}

// As decide_on_input, for a rounding to the nearest of some numbers.
template <class Real, class Round>
void round_input(OracleCall<Real>& call, Round round, double least_share = 0) {
  decide_on_input(call, round, least_share);
  if (call.pass == Pass::outcome && call.decision->is_stretched) stretch_outcomes(call, round);
}

// Likewise, for any rounding to whole numbers.
template <class Real, class Round>
void round_input_to_whole(OracleCall<Real>& call, Round round) {
  decide_on_input(call, round);
  constexpr Real kBeside = 0.25;  // of a whole number, and short of any other step
  keep_to_one_side(
      call, [&](std::size_t i) { return call.in[0][i] - std::nearbyint(call.in[0][i]); }, kBeside,
      [&](std::size_t i, int side) { return round(std::nearbyint(call.in[0][i]) + side * kBeside); });
  if (call.pass == Pass::outcome && call.decision->is_stretched) stretch_outcomes(call, round);
}

}  // namespace opvet
