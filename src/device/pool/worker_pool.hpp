#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "device/address.hpp"
#include "device/device.hpp"

namespace opvet {

class Crew;

// The worker processes of one device. They start when first needed, serve many cases, and are replaced when they die.
class WorkerPool {
 public:
  // Starts the first worker. Throws InputError, with the reason, where the device is not available.
  // `interrupted` is polled from any thread while a worker is awaited; once true, it acts as `cancel`, start-up
  // included.
  WorkerPool(const DeviceAddress& address, int most_workers, std::function<bool()> interrupted = {});
  ~WorkerPool();

  const DeviceInfo& info() const;

  // The device for one case; safe to call from any thread. It holds one worker, and waits for one if all are held.
  // A large `differences` also borrows idle ones, with the same result. `timeout` bounds the seconds of all its calls
  // together, start-up not counted. After a crash, its next call gets a fresh worker. It must end before the pool.
  std::unique_ptr<Device> session(double timeout);

  // Kills the workers; pending and later calls throw Fault::crash. Safe from any thread, but not in a signal handler.
  void cancel();

 private:
  std::unique_ptr<Crew> crew_;
  DeviceInfo info_;
};

}  // namespace opvet
