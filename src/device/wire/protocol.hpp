#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "device/device.hpp"
#include "device/wire/channel.hpp"

// What opvet and a worker say to each other. python/opvet_bridge/protocol.py is the same in Python.
namespace opvet {

// Each request begins with its kind, and all but `close` get one reply.
enum class RequestKind : std::uint8_t {
  open = 0,         // DeviceKind, target, the table of dtypes, a loader, whether it is the baseline → Greeting
  run = 1,          // graph, inputs, and for Python their placements, the seconds allowed and a seed → results
  differences = 2,  // → Differences
  close = 3,
  trace = 4,    // only for Python: as `run`, with whether a gradient is needed for the seed → Trace
  cost = 5,     // only for Python: as `run`, with a limit for the seed → a count
  observe = 6,  // only for Python: as `cost` → Observation
};

// A reply begins with kSuccess, or else is a Fault, its message, and whether the worker must be replaced.
inline constexpr std::int64_t kSuccess = -1;

struct KernelOffer {
  std::string name;
  std::optional<std::vector<std::string>> dtypes;  // as their author spelled them; none for all
  std::string imported_from;                       // a module; empty for a kernel that the file defines
};

struct Greeting {
  std::string description;
  bool has_autograd = false;
  std::vector<KernelOffer> kernels;
  std::vector<std::string> files;  // the modules of its own folder that a kernel file has imported
  std::string contract;
  std::string architecture;  // as in DeviceInfo
};

// For a worker that is not built with the table.
void put_dtype_table(MessageWriter& writer);

void put_greeting(MessageWriter& writer, const Greeting& greeting);
Greeting get_greeting(MessageReader& reader);

void put_tensors(MessageWriter& writer, const Tensors& tensors);
Tensors get_tensors(MessageReader& reader);
void put_placements(MessageWriter& writer, const Tensors& tensors);

// A graph travels as one text, so that it is encoded once for many runs and a worker can recognise it.
// With `with_roles`, the text ends with what a worker without the catalogue must know of each node.
std::string encode_graph(const Graph& graph, bool with_roles);
Graph get_graph(MessageReader& reader);

Trace get_trace(MessageReader& reader);
Observation get_observation(MessageReader& reader);

// The request with `graph` (encoded) and `directions` in place of its own.
void put_difference_request(MessageWriter& writer, const DifferenceRequest& request, const std::string& graph,
                            Directions directions);
DifferenceRequest get_difference_request(MessageReader& reader);

void put_differences(MessageWriter& writer, const Differences& differences);
Differences get_differences(MessageReader& reader);

}  // namespace opvet
