#pragma once

#include <memory>

#include "device/pool/remote.hpp"

// Python workers that outlast their pool, so that a later run in this process need not import a framework again. They
// end with the process. These calls are safe from any thread.
namespace opvet {

inline bool keeps_spare_worker(const DeviceAddress& address) {
  return !address.loader.empty() && address.host == nullptr;
}

void keep_spare_worker(const DeviceAddress& address, std::unique_ptr<RemoteWorker> worker);
// One that a device of this name has left, and that still runs; else null.
std::unique_ptr<RemoteWorker> take_spare_worker(const DeviceAddress& address);

}  // namespace opvet
