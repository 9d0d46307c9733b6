#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "device/pool/kernel_set.hpp"
#include "device/pool/remote.hpp"

namespace opvet {

class WorkerPool;

// The right to use one worker, until it is destroyed.
class WorkerLease {
 public:
  WorkerLease(WorkerPool& pool, std::unique_ptr<RemoteWorker> worker) : pool_(pool), worker_(std::move(worker)) {}
  WorkerLease(const WorkerLease&) = delete;
  WorkerLease& operator=(const WorkerLease&) = delete;
  ~WorkerLease();

  // Starts a worker where there is none, or none alive. Throws DeviceFailure.
  RemoteWorker& worker();

 private:
  WorkerPool& pool_;
  std::unique_ptr<RemoteWorker> worker_;
};

// The worker processes of one device. They start when first needed, serve many cases, and are replaced when they die.
class WorkerPool {
 public:
  // Starts the first worker. Throws InputError, with the reason, where the device is not available.
  // `interrupted` is polled from any thread while a worker is awaited. Once true, it acts as `cancel`, also at
  // start-up.
  WorkerPool(DeviceAddress address, int most_workers, std::function<bool()> interrupted = {});
  ~WorkerPool();

  // The device for one case; safe to call from any thread. It holds one worker, and waits for one if all are held.
  // A large `differences` also borrows idle ones, with the same result. `timeout` bounds the seconds of each call of a
  // kernel, and of all differences together that may be given up. After a crash, its next call gets a fresh worker. It
  // must end before the pool.
  std::unique_ptr<Device> session(double timeout);

  const DeviceAddress& address() const { return address_; }
  const DeviceInfo& info() const { return info_; }
  const KernelSet& kernels() const { return kernels_; }
  int most_workers() const { return most_workers_; }
  double start_up_seconds() const { return start_up_seconds_; }

  // Waits for its turn.
  std::unique_ptr<WorkerLease> lease();
  // Null where no worker is idle, unless another may be started.
  std::unique_ptr<WorkerLease> try_lease(bool may_start);
  bool is_awaited() const { return waiting_ > 0; }

  // Kills the workers; pending and later calls throw Fault::crash. Safe from any thread, but not in a signal handler.
  void cancel();
  bool is_cancelled() const { return cancelled_ || (interrupted_ && interrupted_()); }

 private:
  friend class WorkerLease;

  std::unique_ptr<RemoteWorker> start_worker();
  std::unique_ptr<WorkerLease> take();
  void give_back(std::unique_ptr<RemoteWorker> worker);

  DeviceAddress address_;
  int most_workers_;
  std::function<bool()> interrupted_;
  OutputRelay relay_;
  DeviceInfo info_;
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
