#include "device/address.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.hpp"
#include "base/paths.hpp"

namespace opvet {
namespace {

struct KindOfName {
  std::string_view name;
  DeviceKind kind;
};

constexpr std::array<KindOfName, 8> kNamedDevices{{{"cpu", DeviceKind::cpu},
                                                   {"reference", DeviceKind::reference},
                                                   {"cuda", DeviceKind::cuda},
                                                   {"torch", DeviceKind::framework},
                                                   {"torch:cuda", DeviceKind::framework},
                                                   {"jax", DeviceKind::framework},
                                                   {"jax:cuda", DeviceKind::framework},
                                                   {"paddle", DeviceKind::framework}}};

constexpr std::array<KindOfName, 5> kDeviceExtensions{{{".so", DeviceKind::plugin},
                                                       {".py", DeviceKind::python},
                                                       {".onnx", DeviceKind::python},
                                                       {".h5", DeviceKind::recording},
                                                       {".hdf5", DeviceKind::recording}}};

bool is_number(std::string_view text) {
  return !text.empty() && text.size() < 10 && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::optional<DeviceKind> kind_by_name(std::string_view target) {
  if (target.starts_with("cuda:") && is_number(target.substr(5))) return DeviceKind::cuda;
  const auto* found = std::ranges::find(kNamedDevices, target, &KindOfName::name);
  return found == kNamedDevices.end() ? std::nullopt : std::optional(found->kind);
}

// "libmine.so.1.2" as "libmine.so".
std::filesystem::path without_version(std::filesystem::path file) {
  while (file.has_extension() && is_number(file.extension().string().substr(1))) file.replace_extension();
  return file;
}

// The place of the "=" that ends NAME. A path may hold one too.
std::size_t end_of_name(const std::string& argument) {
  const std::size_t equals = argument.find('=');
  std::error_code ignored;
  if (argument.find('/') < equals || std::filesystem::exists(argument, ignored)) return std::string::npos;
  return equals;
}

}  // namespace

DeviceAddress parse_device_address(const std::string& argument) {
  DeviceAddress address{.target = argument, .argument = argument};
  if (const std::size_t equals = end_of_name(argument); equals != std::string::npos) {
    if (equals == 0) throw InputError(fmt::format("device \"{}\" has no name before its \"=\"", argument));
    address.name = argument.substr(0, equals);
    address.target = argument.substr(equals + 1);
  }
  const std::optional<DeviceKind> named = kind_by_name(address.target);
  if (!named && names_a_folder(address.target)) {
    address.kind = DeviceKind::recording;
    if (address.name.empty())
      address.name = (std::filesystem::absolute(address.target) / "").lexically_normal().parent_path().filename();
    return address;
  }
  const std::filesystem::path file = without_version(address.target);
  const auto* by_extension = std::ranges::find(kDeviceExtensions, file.extension().string(), &KindOfName::name);
  if (!named && by_extension == kDeviceExtensions.end()) {
    throw InputError(fmt::format(
        "unknown device \"{}\": a device is {}, cuda:N, a file that ends in .so, .py, .onnx or .h5, or a folder of "
        "results",
        address.target, fmt::join(named_devices(), ", ")));
  }
  address.kind = named ? *named : by_extension->kind;
  if (address.name.empty()) address.name = named ? address.target : file.stem().string();
  return address;
}

std::vector<std::string> named_devices() {
  std::vector<std::string> names(kNamedDevices.size());
  std::ranges::transform(kNamedDevices, names.begin(), &KindOfName::name);
  return names;
}

}  // namespace opvet
