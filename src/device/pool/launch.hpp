#pragma once

#include "device/address.hpp"
#include "device/pool/process.hpp"

namespace opvet {

inline bool runs_in_python(DeviceKind kind) { return kind == DeviceKind::python || kind == DeviceKind::framework; }

// The command and environment of the device's workers.
Launch launch_for(DeviceKind kind);

}  // namespace opvet
