#pragma once

#include "result/result.hpp"
#include "run/devices/open_device.hpp"

// What a report says of a run's devices, beside its results.
namespace opvet {

// Lines for the summary on what may not be as the user meant it: a device that is its own baseline, a kernel that is
// imported, and a kernel whose name nearly is one that opvet looked for. `baseline` may be null.
std::vector<std::string> device_notes(const OpenDevice& device, const OpenDevice* baseline, const Report& report);

// The same for any machine and any path to the same kernels.
std::string kernels_digest(const OpenDevice& device);

}  // namespace opvet
