#include "device/pool/spare_workers.hpp"

#include <map>
#include <mutex>

namespace opvet {
namespace {

std::mutex spare_workers_mutex;
std::multimap<std::string, std::unique_ptr<RemoteWorker>> spare_workers;

}  // namespace

void keep_spare_worker(const DeviceAddress& address, std::unique_ptr<RemoteWorker> worker) {
  worker->leave_pool();
  const std::lock_guard lock(spare_workers_mutex);
  spare_workers.emplace(address.name, std::move(worker));
}

std::unique_ptr<RemoteWorker> take_spare_worker(const DeviceAddress& address) {
  const std::lock_guard lock(spare_workers_mutex);
  auto found = spare_workers.extract(address.name);
  return found && found.mapped()->is_usable() ? std::move(found.mapped()) : nullptr;
}

}  // namespace opvet
