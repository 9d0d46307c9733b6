#pragma once

#include "judge/estimate/computation.hpp"
#include "judge/estimate/estimate.hpp"

namespace opvet {

// All that the oracle knows of a case, beside the computation itself.
struct OracleSetting {
  std::unique_ptr<Oracle> oracle_of(const Computation& computation) const {
    return Oracle::create(*computation.oracle_graph(), computation.inputs, model, noise, shown);
  }

  RoundingModel model;
  Random noise;
  std::string source;               // for reports
  std::map<ValueId, Tensor> shown;  // as for Oracle::create
};

// Throws OpError.
std::unique_ptr<Estimate> oracle_estimate(const Computation& computation, OracleSetting setting);

}  // namespace opvet
