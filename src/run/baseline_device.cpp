#include "run/baseline_device.hpp"

namespace opvet {
namespace {

std::string baseline_prefix(const std::string& name) { return "the baseline " + name + ": "; }

}  // namespace

template <class Call>
auto BaselineDevice::attempt(Call call) {
  if (timeout_) throw DeviceFailure(Fault::unsupported, *timeout_);
  try {
    return call();
  } catch (const DeviceFailure& failure) {
    const std::string message = baseline_prefix(name_) + failure.what();
    if (failure.fault == Fault::timeout) timeout_ = message;
    throw DeviceFailure(timeout_ || failure.fault == Fault::unsupported ? Fault::unsupported : Fault::exception,
                        message);
  }
}

Tensors BaselineDevice::run(const Graph& graph, const Tensors& inputs) {
  return attempt([&] { return device_.run(graph, inputs); });
}

Differences BaselineDevice::differences(const DifferenceRequest& request) {
  return attempt([&] { return device_.differences(request); });
}

bool BaselineDevice::has_declined_with(const std::string& reason) const {
  return reason.starts_with(baseline_prefix(name_));
}

}  // namespace opvet
