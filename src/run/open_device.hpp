#pragma once

#include "check/trial/trial.hpp"
#include "device/pool/worker_pool.hpp"
#include "run/case_data.hpp"
#include "run/case_files.hpp"

namespace opvet {

// One device of a run: its workers, or the file of a recording.
class Station {
 public:
  // Throws InputError where it is not available.
  Station(DeviceAddress address, std::optional<int> jobs, CaseFiles& files, std::function<bool()> interrupted);

  const DeviceAddress& address() const { return address_; }
  const DeviceInfo& info() const { return pool_ ? pool_->info() : recording_info_; }
  // How many cases it runs at once.
  int width() const { return width_; }

  // Empty but for a recording that has the case.
  StoredGroup recorded(const Case& spec) const;
  bool lacks(const StoredGroup& recorded) const { return !pool_ && !recorded.stored; }

  // The device for one case. It waits for a free worker, and holds it.
  struct Seat {
    std::unique_ptr<Device> device;
    Party party;
  };
  Seat seat(const StoredGroup& recorded, const Tensors& inputs, double timeout) const;

 private:
  DeviceAddress address_;
  int width_;
  CaseFiles& files_;
  std::unique_ptr<WorkerPool> pool_;
  DeviceInfo recording_info_;
};

}  // namespace opvet
