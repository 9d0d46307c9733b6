#pragma once

#include "oracle/stretched_outcomes.hpp"
#include "support/decisions.hpp"

namespace opvet {

// As decide_on_input, for a rounding to the nearest of some numbers or towards one end.
template <class Real, class Round>
void round_input(OracleCall<Real>& call, Round round, double least_share = 0) {
  decide_on_input(call, round, least_share);
  const Decision<Real>& decision = *call.decision;
  if (call.pass != Pass::outcome || decision.outcome < kFirstStretchedOutcome) return;
  for (std::size_t i = 0; i < call.out[0].size(); ++i) {
    const Real middle = (round(call.in[0][i] - decision.margin(i)) + round(call.in[0][i] + decision.margin(i))) / 2;
    if (std::isnan(decision.shown(i)) && std::isfinite(middle))
      call.out[0][i] = middle + kStretchOfOutcomes * (call.out[0][i] - middle);
  }
}

}  // namespace opvet
