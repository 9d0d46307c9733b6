#pragma once

#include <stdexcept>
#include <string>

#include "base/guard.hpp"
#include "device/differences.hpp"
#include "graph/graph.hpp"

namespace opvet {

// The Python worker knows these by their values.
enum class Fault : std::uint8_t {
  unsupported = 0,  // no such kernel, dtype or derivative: a skip
  exception = 1,    // the kernel raised, or returned an error
  crash = 2,        // its worker died, or must be restarted
  timeout = 3,
  malformed = 4,     // a result of the wrong count, dtype or shape
  guard = 5,         // an unwritten output, a write out of bounds, or a changed input
  beyond_opvet = 6,  // opvet cannot make the call, or read its result: no verdict
};

// Why a device gave no value. The message names the kernel and the cause, with a signal or a traceback if there is one.
class DeviceFailure : public std::runtime_error {
 public:
  DeviceFailure(Fault fault, const std::string& message) : std::runtime_error(message), fault(fault) {}
  DeviceFailure(Guard guard, const std::string& message)
      : std::runtime_error(message), fault(Fault::guard), guard(guard) {}

  Fault fault;
  Guard guard = Guard::unknown;
  bool is_of_baseline = false;
};

// Differences that may be given up took too long together, though no single call did. It is no fault of the kernel.
class OutOfTime : public std::runtime_error {
 public:
  OutOfTime() : std::runtime_error("a difference for each entry would take longer than --timeout") {}
};

// One call of a reference, as ops and primitives. Nothing has validated its nodes, and its values have no names.
struct Trace {
  std::optional<Graph> graph;
  // Its last results are so many tensors of booleans. It describes the reference only while they are all true.
  std::size_t assumptions = 0;
  bool may_hide_gradient = false;  // the reference has a backward of its own, which may differ from the graph's
  std::string refusal;             // why there is no graph; empty for a device that never traces
};

// What one run of a Python function shows of its code.
struct Observation {
  // A branch, or one outcome of a comparison of tensors.
  struct Goal {
    std::string text;  // as "kernel.py:14"
    bool is_reached = false;
  };
  // Those of one line, or of one launch.
  struct Numbers {
    std::vector<double> values;
    bool are_compared = false;
  };

  Tensors results;
  Index work = 0;                         // about as long as so many entries take, on every machine the same
  std::vector<std::string> paths;         // steps from line to line, rounds of loops, and kinds of launches
  std::vector<std::string> compilations;  // what a GPU kernel is compiled anew for
  std::vector<Goal> goals;
  std::vector<Numbers> numbers;
};

// Runs graphs. Its calls throw DeviceFailure.
class Device {
 public:
  virtual ~Device() = default;

  // One tensor for each of graph.results, of its declared type where it has one. A gradient for which a user's own op
  // returned nothing is absent.
  virtual Tensors run(const Graph& graph, const Tensors& inputs) = 0;
  virtual Differences differences(const DifferenceRequest& request) { return differences_by_loop(*this, request); }
  // Of a graph that is one call of a user's own op.
  virtual Trace trace(const Graph& /*graph*/, const Tensors& /*inputs*/, bool /*needs_gradient*/) { return {}; }
  // What that call costs, as a count of entries, or some count over `limit`. 0 where the device cannot tell.
  virtual Index cost(const Graph& /*graph*/, const Tensors& /*inputs*/, Index /*limit*/) { return 0; }
  // As `run`. Past `limit`, the work ends in a failure that is beyond opvet.
  virtual Observation observe(const Graph& graph, const Tensors& inputs, Index /*limit*/) {
    return {run(graph, inputs)};
  }
  // What a framework's random numbers start from in each later call of a user's own op. It is 0 at first.
  virtual void reseed(int /*seed*/) {}
  // The next call finds no state that earlier ones left. False for kernels in a process that is not opvet's to end.
  virtual bool restart() { return true; }
};

// The oracle as a device in this process.
class OracleDevice : public Device {
 public:
  Tensors run(const Graph& graph, const Tensors& inputs) override;
};

}  // namespace opvet
