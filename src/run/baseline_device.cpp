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
    const bool has_declined = timeout_ || failure.fault == Fault::unsupported || failure.fault == Fault::beyond_opvet;
    throw DeviceFailure(has_declined ? Fault::unsupported : Fault::exception, message);
  }
}

Tensors BaselineDevice::run(const Graph& graph, const Tensors& inputs) {
  if (graph.in_place.empty()) return attempt([&] { return device_.run(graph, inputs); });
  Graph apart = graph;
  apart.in_place.clear();  // only the tested kernel has promised that
  return run(apart, inputs);
}

Differences BaselineDevice::differences(const DifferenceRequest& request) {
  return attempt([&] { return device_.differences(request); });
}

bool BaselineDevice::has_declined_with(const std::string& reason) const {
  return reason.starts_with(baseline_prefix(name_));
}

}  // namespace opvet
