#pragma once

#include "explore/shrink/prober.hpp"

namespace opvet::explorer {

// A known way to trade accuracy for speed.
struct TradeOff {
  std::string text;      // completes "the error matches …"; empty where none does
  std::string promises;  // the contract under which the case passes, as JSON; empty where that takes an extra allowance
};

// Finds out whether a case fails since the kernel works in a narrower format. Nothing matches a case that passes.
TradeOff trade_off_behind(const Case& failing, bool starts_at_a_length, const DeviceRunner& runner);

// Whether no check of the case fails under its promises.
bool is_explained_by(const TradeOff& trade_off, const Case& failing, const DeviceRunner& runner);

}  // namespace opvet::explorer
