#pragma once

#include "device/pool.hpp"
#include "device/process.hpp"

namespace opvet {

inline bool runs_in_python(DeviceKind kind) { return kind == DeviceKind::python || kind == DeviceKind::framework; }

// The command and environment of the device's workers.
Launch launch_for(DeviceKind kind);

}  // namespace opvet
