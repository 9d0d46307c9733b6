#include "run/devices/device_notes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "base/nearest.hpp"

namespace opvet {
namespace {

using Notes = std::vector<std::string>;

bool are_one_device(const DeviceAddress& a, const DeviceAddress& b) {
  std::error_code ignored;
  return a.target == b.target || (a.kind == b.kind && std::filesystem::equivalent(a.target, b.target, ignored));
}

// Its kernels that no case called, and that are no op of the catalogue, which a user may well have meant.
Notes idle_kernels(const DeviceInfo& info, const std::set<std::string>& ops) {
  Notes names;
  for (const auto& [name, origin] : info.kernels) {
    const std::string op = op_of_kernel(name);
    if (!ops.contains(op) && find_op(op) == nullptr && origin.empty()) names.push_back(name);
  }
  return names;
}

std::optional<std::string> near_backward(const std::string& op, const Notes& idle) {
  for (const char* word : {"grad", "backward", "bwd", "back", "bw", "gradient", "vjp", "d"}) {
    for (const std::string& name : {op + word, word + op}) {
      if (std::optional<std::string> nearest = nearest_name(name, idle)) return nearest;
    }
  }
  return std::nullopt;
}

void add_near_names(Notes& notes, const OpenDevice& device, const std::set<std::string>& ops,
                    const std::set<std::string>& without_gradient, bool is_explored) {
  const DeviceInfo& info = device.info();
  const Notes idle = idle_kernels(info, ops);
  const auto add = [&](const std::string& wanted, const std::optional<std::string>& near) {
    if (near && !info.kernels.contains(wanted)) {
      notes.push_back(
          fmt::format("{} has no {}, but it has {}: is one of them misspelt?", device.address().target, wanted, *near));
    }
  };
  Notes all;
  for (const auto& kernel : info.kernels) all.push_back(kernel.first);
  for (const std::string& op : ops) {
    // A spec may have misspelt an op of the catalogue. An op of the catalogue is never a slip for another.
    const std::optional<std::string> near = nearest_name(op, find_op(op) == nullptr ? all : idle);
    add(op, near ? near : nearest_name(op + "_forward", idle));
  }
  for (const std::string& op : without_gradient) add(op + "_grad", near_backward(op, idle));
  if (!is_explored) return;
  Notes unexplored;
  for (const Op* op : catalogue()) {
    if (!ops.contains(op->name)) unexplored.push_back(op->name);
  }
  for (const std::string& name : idle) {
    if (const std::optional<std::string> op = nearest_name(name, unexplored)) add(*op, name);
  }
}

std::uint64_t file_digest(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string chunk(1 << 16, '\0');
  std::uint64_t digest = 0;
  while (file.read(chunk.data(), std::ssize(chunk)).gcount() > 0)
    digest = stable_hash({chunk.data(), static_cast<std::size_t>(file.gcount())}, digest);
  return digest;
}

}  // namespace

Notes device_notes(const OpenDevice& device, const OpenDevice* baseline, const Report& report) {
  const DeviceAddress& address = device.address();
  std::set<std::string> ops;
  std::set<std::string> without_gradient;
  for (const CaseResult& result : report.results) {
    if (result.device != address.name) continue;
    ops.insert(result.op);
    for (const CheckResult& check : result.checks) {
      if (check.check == "grad" && check.status == Status::skipped) without_gradient.insert(result.op);
    }
  }
  Notes notes;
  if (baseline != nullptr && are_one_device(address, baseline->address())) {
    notes.push_back(
        fmt::format("{} is its own baseline, so a fault that it has in every dtype cannot show", address.name));
  }
  if (const GpuMatch gpu = units_of_architecture(device.info().architecture); !gpu.is_known) {
    notes.push_back(
        fmt::format(R"(the GPU of {} is an unknown one, {}, so its "arithmetic" is by default the nearest known: {})",
                    address.name, device.info().architecture, name_of(gpu.units)));
  }
  for (const auto& [name, origin] : device.info().kernels) {
    const bool is_called = ops.contains(name) || ops.contains(op_of_kernel(name));
    if (is_called && !origin.empty()) {
      notes.push_back(
          fmt::format("the kernel {} is a function that {} has imported from {}", name, address.target, origin));
    }
  }
  const auto is_of_catalogue = [](const CaseResult& result) { return result.suite == "explore"; };
  add_near_names(notes, device, ops, without_gradient,
                 report.command == "explore" && std::ranges::all_of(report.results, is_of_catalogue));
  if (baseline != nullptr) add_near_names(notes, *baseline, ops, {}, false);
  return notes;
}

std::string kernels_digest(const OpenDevice& device) {
  if (device.address().kind == DeviceKind::cuda) return "cuda";  // each shard may have a GPU of its own
  if (device.info().files.empty()) return device.address().target;
  std::uint64_t sum = 0;
  for (const std::string& path : device.info().files) sum += file_digest(path);
  return fmt::format("{:016x}", sum);
}

}  // namespace opvet
