#pragma once

#include <stdexcept>
#include <string>

#include "device/differences.hpp"
#include "graph/graph.hpp"

namespace opvet {

// The Python worker knows these by their values.
enum class Fault : std::uint8_t {
  unsupported = 0,  // no such kernel, dtype or derivative: a skip
  exception = 1,    // the kernel raised, or returned an error
  crash = 2,        // its worker died, or must be restarted
  timeout = 3,
  malformed = 4,  // a result of the wrong count, dtype or shape
  guard = 5,      // an unwritten output, a write out of bounds, or a changed input
};

// Why a device gave no value. The message names the kernel and the cause, with a signal or a traceback if there is one.
class DeviceFailure : public std::runtime_error {
 public:
  DeviceFailure(Fault fault, const std::string& message) : std::runtime_error(message), fault(fault) {}

  Fault fault;
};

// Differences that may be given up took too long together, though no single call did. It is no fault of the kernel.
class OutOfTime : public std::runtime_error {
 public:
  OutOfTime() : std::runtime_error("a difference for each entry would take longer than --timeout") {}
};

// Runs graphs. Both calls throw DeviceFailure.
class Device {
 public:
  virtual ~Device() = default;

  // One tensor for each of graph.results, of its declared type where it has one. A gradient for which a user's own op
  // returned nothing is absent.
  virtual Tensors run(const Graph& graph, const Tensors& inputs) = 0;
  virtual Differences differences(const DifferenceRequest& request) { return differences_by_loop(*this, request); }
  // The next call finds no state that earlier ones left.
  virtual void restart() {}
};

// The oracle as a device in this process.
class OracleDevice : public Device {
 public:
  Tensors run(const Graph& graph, const Tensors& inputs) override;
};

}  // namespace opvet
