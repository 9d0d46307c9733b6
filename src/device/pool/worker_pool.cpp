#include "device/pool/worker_pool.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "device/pool/spare_workers.hpp"

namespace opvet {

WorkerLease::~WorkerLease() {
  if (worker_) worker_->release_memory();
  pool_.give_back(std::move(worker_));
}

RemoteWorker& WorkerLease::worker() {
  if (pool_.is_cancelled()) throw DeviceFailure(Fault::crash, "interrupted");
  if (worker_ && worker_->is_usable()) return *worker_;
  worker_.reset();
  try {
    worker_ = pool_.start_worker();
  } catch (const InputError& error) {
    throw DeviceFailure(Fault::crash, error.what());
  }
  return *worker_;
}

WorkerPool::WorkerPool(DeviceAddress address, int most_workers, std::function<bool()> interrupted)
    : address_(std::move(address)),
      most_workers_(std::max(most_workers, 1)),
      interrupted_(std::move(interrupted)),
      relay_(address_.target) {
  stop_clock_while_suspended();
  const double start = monotonic_seconds();
  std::unique_ptr<RemoteWorker> spare = keeps_spare_worker(address_) ? take_spare_worker(address_) : nullptr;
  if (spare) spare->reopen(address_, relay_, [this] { return is_cancelled(); });
  const Greeting& greeting = idle_.emplace_back(spare ? std::move(spare) : start_worker())->greeting();
  start_up_seconds_ = monotonic_seconds() - start;
  kernels_ = KernelSet(address_, greeting);
  info_ = {.description = greeting.description,
           .ops = kernels_.ops(),
           .files = greeting.files,
           .contract = greeting.contract,
           .architecture = greeting.architecture,
           .has_autograd = greeting.has_autograd};
  for (const KernelOffer& kernel : greeting.kernels) info_.kernels[kernel.name] = kernel.imported_from;
  if (address_.kind == DeviceKind::plugin) info_.files = {address_.target};
}

WorkerPool::~WorkerPool() {
  const bool runs_users_code = address_.kind == DeviceKind::plugin || address_.kind == DeviceKind::python;
  if (!runs_users_code || is_cancelled()) return;
  if (keeps_spare_worker(address_) && !idle_.empty()) {
    keep_spare_worker(address_, std::move(idle_.back()));
    idle_.pop_back();
  }
  for (const auto& worker : idle_) worker->ask_to_close();
  for (const auto& worker : idle_) worker->await_close();
}

std::unique_ptr<WorkerLease> WorkerPool::lease() {
  std::unique_lock lock(mutex_);
  ++waiting_;
  changed_.wait(lock, [this] { return leased_ < most_workers_ || cancelled_; });
  --waiting_;
  return take();
}

std::unique_ptr<WorkerLease> WorkerPool::try_lease(bool may_start) {
  const std::lock_guard lock(mutex_);
  if (is_awaited() || leased_ >= most_workers_ || (idle_.empty() && !may_start)) return nullptr;
  return take();
}

void WorkerPool::cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;  // a thread that awaits a reply sees it, and kills its own worker
  idle_.clear();
  changed_.notify_all();
}

std::unique_ptr<RemoteWorker> WorkerPool::start_worker() {
  return std::make_unique<RemoteWorker>(address_, relay_, [this] { return is_cancelled(); });
}

std::unique_ptr<WorkerLease> WorkerPool::take() {
  ++leased_;
  if (idle_.empty()) return std::make_unique<WorkerLease>(*this, nullptr);
  auto lease = std::make_unique<WorkerLease>(*this, std::move(idle_.back()));
  idle_.pop_back();
  return lease;
}

void WorkerPool::give_back(std::unique_ptr<RemoteWorker> worker) {
  if (worker && !worker->is_usable()) worker.reset();
  const std::lock_guard lock(mutex_);
  --leased_;
  if (worker && !cancelled_) idle_.push_back(std::move(worker));
  changed_.notify_one();
}

}  // namespace opvet
