#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "result/observer.hpp"
#include "spec/case.hpp"

namespace opvet {

class WorkerHost;

struct RunOptions {
  std::vector<std::string> devices{"cpu"};  // each as typed: [NAME=]D
  std::optional<std::string> baseline;
  std::string tested_loader;  // see DeviceAddress::loader
  std::string baseline_loader;
  WorkerHost* host = nullptr;  // of the workers of every device
  bool no_trace = false;       // a PyTorch baseline is measured, as any other is
  std::filesystem::path contract_file;
  Contracts contracts;  // of that file
  std::optional<Compute> compute;
  std::vector<std::string> checks;  // in place of each case's own; empty for those
  std::uint64_t seed = 0;
  std::optional<int> jobs;  // by default all cores for built-in CPU devices, and one worker for the others
  double timeout = 60;      // seconds of a device's time for one case
  bool strict = false;
  std::optional<Bound> bound;   // from --rtol and --atol
  bool is_shard = false;        // its report then says what it was made with
  std::filesystem::path repro;  // a folder; empty for none
};

}  // namespace opvet
