#pragma once

#include <set>

#include "explore/shrink/prober.hpp"

namespace opvet::explorer {

struct TakenVariant {
  Settings settings;
  std::set<ChoiceKey> changed;  // the choices that the kernel has refused
};

// For a variant that the kernel has refused with this result: the nearest that it takes. That keeps all the rest of
// what the variant was drawn for. Nothing where none is found.
std::optional<TakenVariant> nearest_taken_variant(const ExploredCase& refused, const CaseResult& result,
                                                  const std::string& id, const DeviceRunner& runner);

}  // namespace opvet::explorer
