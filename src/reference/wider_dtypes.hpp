#pragma once

#include "device/device.hpp"
#include "judge/estimate/computation.hpp"

namespace opvet {

// A baseline may lack the case's dtype, so it has refused a call only if it refuses it in the wider ones too.
// Gives what `ask` gives for the first that it takes. Throws DeviceFailure: the first exception, if any.
template <class Ask>
auto in_own_or_wider_dtype(const Computation& call, Ask ask) {
  std::optional<DeviceFailure> refusal;
  for (const std::optional<DType> wider : {std::optional<DType>(), {DType::float32}, {DType::float64}}) {
    try {
      return ask(wider ? in_dtype(call, *wider) : call, wider.has_value());
    } catch (const DeviceFailure& failure) {
      if (failure.fault != Fault::exception && failure.fault != Fault::unsupported) throw;
      if (!refusal || (refusal->fault != Fault::exception && failure.fault == Fault::exception)) refusal = failure;
    }
  }
  throw DeviceFailure(refusal.value());
}

}  // namespace opvet
