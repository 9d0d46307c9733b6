#pragma once

#include <list>

#include "device/worker/library.hpp"

namespace opvet {

class Program;

// Runs graphs on our own kernels: gradients by derivative rules, no guards, and values that stay in the device's
// memory.
class BuiltInDevice : public Device {
 public:
  explicit BuiltInDevice(const Library& library);
  ~BuiltInDevice() override;

  Tensors run(const Graph& graph, const Tensors& inputs) override;
  Differences differences(const DifferenceRequest& request) override;

 private:
  const Library& library_;
  std::list<Program> programs_;  // the most recently used first
};

}  // namespace opvet
