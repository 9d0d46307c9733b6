#include "run/devices/open_device.hpp"

#include <algorithm>

#include "base/paths.hpp"
#include "base/thread_pool.hpp"
#include "check/recording/recording.hpp"
#include "store/cases/manifest.hpp"

namespace opvet {
namespace {

// Other devices may own a GPU, or threads of their own.
int default_jobs(DeviceKind kind) {
  return kind == DeviceKind::cpu || kind == DeviceKind::reference || kind == DeviceKind::recording ? core_count() : 1;
}

}  // namespace

OpenDevice::OpenDevice(DeviceAddress address, std::optional<int> jobs, int most_workers, CaseFiles& files,
                       std::function<bool()> interrupted)
    : address_(std::move(address)), jobs_at_once_(jobs.value_or(default_jobs(address_.kind))), files_(files) {
  if (address_.kind == DeviceKind::recording) {
    files.open(address_.target);
    is_folder_ = names_a_folder(address_.target);
    recording_info_ = {.description = "results recorded in " + address_.target,
                       .files = {is_folder_ ? Manifest::file_in(address_.target).string() : address_.target}};
  } else {
    pool_ = std::make_unique<WorkerPool>(address_, std::min(jobs_at_once_, most_workers), std::move(interrupted));
  }
}

StoredGroup OpenDevice::recorded(const Case& spec, FileUse use) const {
  if (pool_ || spec.rejection) return {};
  StoredGroup group{files_.read(address_.target, spec, use), address_.target};
  // Only a manifest tells a case that was never asked for from one whose results were lost.
  if (!group.stored && is_folder_ && use == FileUse::device && !std::filesystem::exists(Manifest::file_in(group.file)))
    group.stored.emplace();
  return group;
}

MatrixUnits OpenDevice::units(const StoredGroup& recorded) const {
  return pool_ ? units_of_architecture(info().architecture).units : recorded.units();
}

DeviceLease OpenDevice::lease(const StoredGroup& recorded, const Tensors& inputs, double timeout) const {
  std::unique_ptr<Device> device =
      pool_ ? pool_->session(timeout) : std::make_unique<RecordedDevice>(recorded.stored.value(), inputs);
  NamedDevice named{device.get(), address_.name, address_.is_built_in(), recorded.get(), info().has_autograd};
  return {std::move(device), std::move(named)};
}

}  // namespace opvet
