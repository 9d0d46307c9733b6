#pragma once

#include <optional>

#include "device/device.hpp"

namespace opvet {

// A baseline for one case. Its failures are never the tested kernel's: each names the baseline, and is an exception,
// or unsupported. A baseline that times out is as one that lacks the op.
class BaselineDevice : public Device {
 public:
  BaselineDevice(Device& device, std::string name) : device_(device), name_(std::move(name)) {}

  Tensors run(const Graph& graph, const Tensors& inputs) override;
  Differences differences(const DifferenceRequest& request) override;
  void reseed(int seed) override { device_.reseed(seed); }

  // For calls whose failures are not to count against later ones.
  Device& untouched() const { return device_; }

 private:
  template <class Call>
  auto attempt(Call call);

  Device& device_;
  std::string name_;
  std::optional<DeviceFailure> timeout_;
};

}  // namespace opvet
