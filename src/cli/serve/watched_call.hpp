#pragma once

#include <filesystem>

#include "device/device.hpp"
#include "result/result.hpp"

namespace opvet {

// A call that a model has made, with the results that it went on with.
struct WatchedCall {
  std::string op;  // a name that a kernel may have
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  std::string contract;      // as JSON
  std::string architecture;  // as in DeviceInfo
  Trace trace;
  Tensors inputs;
  Tensors results;
};

// By its trace alone. It is skipped where the oracle cannot take that. A limit has its kind, and is still a failure.
// Throws SpecFault for a bad contract.
CaseResult judge_watched_call(const WatchedCall& call);

// As an HDF5 file of the inputs and a spec of two cases: one op that the trace defines, and the trace as a graph.
// Throws InputError.
void save_watched_call(const WatchedCall& call, const std::string& description, const std::filesystem::path& folder);

}  // namespace opvet
