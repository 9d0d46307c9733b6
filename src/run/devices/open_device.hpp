#pragma once

#include "check/trial/trial.hpp"
#include "device/pool/worker_pool.hpp"
#include "run/data/case_data.hpp"
#include "run/data/case_files.hpp"

namespace opvet {

// A device for one case. It holds a worker until it is destroyed.
struct DeviceLease {
  std::unique_ptr<Device> device;
  NamedDevice named;
};

// One device of a run: its workers, or the file or folder of a recording.
class OpenDevice {
 public:
  // Throws InputError where it is not available.
  OpenDevice(DeviceAddress address, std::optional<int> jobs, int most_workers, CaseFiles& files,
             std::function<bool()> interrupted);

  const DeviceAddress& address() const { return address_; }
  const DeviceInfo& info() const { return pool_ ? pool_->info() : recording_info_; }
  // How many cases it runs at once.
  int jobs_at_once() const { return jobs_at_once_; }

  // Whether its results are files that another program may have written.
  bool is_folder() const { return is_folder_; }
  // Empty but for a recording that has the case.
  StoredGroup recorded(const Case& spec, FileUse use) const;
  bool lacks(const StoredGroup& recorded) const { return !pool_ && !recorded.stored; }

  // Waits for a free worker.
  DeviceLease lease(const StoredGroup& recorded, const Tensors& inputs, double timeout) const;
  // The matrix units that compute its results, or that computed those of a recording. Throws InputError.
  MatrixUnits units(const StoredGroup& recorded) const;

 private:
  DeviceAddress address_;
  int jobs_at_once_;
  CaseFiles& files_;
  std::unique_ptr<WorkerPool> pool_;
  DeviceInfo recording_info_;
  bool is_folder_ = false;
};

}  // namespace opvet
