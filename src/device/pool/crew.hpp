#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "device/pool/kernel_set.hpp"
#include "device/pool/remote.hpp"

namespace opvet {

class Crew;

// The right to use one worker, until it is destroyed.
class Lease {
 public:
  Lease(Crew& crew, std::unique_ptr<RemoteWorker> worker) : crew_(crew), worker_(std::move(worker)) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  // Starts a worker where there is none, or none alive. Throws DeviceFailure.
  RemoteWorker& worker();

 private:
  Crew& crew_;
  std::unique_ptr<RemoteWorker> worker_;
};

// The workers of one device, and who holds them.
class Crew {
 public:
  // Throws InputError.
  Crew(DeviceAddress address, int most_workers, std::function<bool()> interrupted);
  ~Crew();

  const DeviceAddress& address() const { return address_; }
  const std::string& description() const { return description_; }
  const KernelSet& kernels() const { return kernels_; }
  int most_workers() const { return most_workers_; }
  double start_up_seconds() const { return start_up_seconds_; }

  // Waits for its turn.
  std::unique_ptr<Lease> lease();
  // Null where no worker is idle, unless another may be started.
  std::unique_ptr<Lease> try_lease(bool may_start);
  bool is_awaited() const { return waiting_ > 0; }

  void cancel();
  bool is_cancelled() const { return cancelled_ || (interrupted_ && interrupted_()); }

 private:
  friend class Lease;

  std::unique_ptr<RemoteWorker> start_worker();
  std::unique_ptr<Lease> take();
  void give_back(std::unique_ptr<RemoteWorker> worker);

  DeviceAddress address_;
  int most_workers_;
  std::function<bool()> interrupted_;
  OutputRelay relay_;
  std::string description_;
  KernelSet kernels_;
  double start_up_seconds_ = 0;

  std::atomic<bool> cancelled_ = false;
  std::atomic<int> waiting_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  int leased_ = 0;
  std::vector<std::unique_ptr<RemoteWorker>> idle_;
};

}  // namespace opvet
