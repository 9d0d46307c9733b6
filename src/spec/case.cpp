#include "spec/case.hpp"

#include <algorithm>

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

Checks only_checks(Checks checks, const std::vector<std::string>& names) {
  const auto choose = [&]<class Options>(const char* name, std::optional<Options>& check, const Options& usual) {
    const bool is_wanted = std::ranges::count(names, name) > 0;
    checks.by_default |= is_wanted && !check;
    check = is_wanted ? std::optional(check.value_or(usual)) : std::nullopt;
  };
  const std::vector<std::string> wrt = checks.grad.value_or(GradOptions()).wrt;
  choose("output", checks.output, OutputOptions());
  choose("properties", checks.properties, PropertiesOptions());
  choose("grad", checks.grad, GradOptions());
  choose("jvp", checks.jvp, JvpOptions{.wrt = wrt});
  choose("hessian", checks.hessian, HessianOptions{.wrt = wrt, .weighted = true, .allow_unused = true});
  choose("third_order", checks.third_order, ThirdOrderOptions{.wrt = wrt});
  return checks;
}

}  // namespace opvet
