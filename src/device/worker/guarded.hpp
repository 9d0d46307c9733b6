#pragma once

#include "device/worker/library.hpp"

namespace opvet {

// From now on, a SIGSEGV beside a tensor of the running kernel prints which tensor before it ends the process.
void explain_segmentation_faults();

// Runs graphs without gradient steps on a user's plugin. Values live on the host, and each call gets guarded copies.
class GuardedDevice : public Device {
 public:
  explicit GuardedDevice(const Library& library) : library_(library) {}

  Tensors run(const Graph& graph, const Tensors& inputs) override;

 private:
  const Library& library_;
};

}  // namespace opvet
