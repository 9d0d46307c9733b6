#include "spec/case.hpp"

namespace opvet {
namespace {

// The entry for "cuda:1", else the one for "cuda", else `otherwise`.
template <class Entry>
std::optional<Entry> entry_for_device(const std::map<std::string, Entry>& entries, const std::string& device,
                                      const std::optional<Entry>& otherwise) {
  auto found = entries.find(device);
  const std::size_t colon = device.find_last_not_of("0123456789");
  if (found == entries.end() && colon != std::string::npos && device[colon] == ':') {
    found = entries.find(device.substr(0, colon));
  }
  return found == entries.end() ? otherwise : found->second;
}

}  // namespace

std::optional<Bound> Tolerance::on(const std::string& device) const { return entry_for_device(devices, device, bound); }

std::optional<std::string> Reasons::on(const std::string& device) const {
  return entry_for_device(devices, device, everywhere);
}

}  // namespace opvet
