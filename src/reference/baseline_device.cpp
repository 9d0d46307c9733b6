#include "reference/baseline_device.hpp"

namespace opvet {

template <class Call>
auto BaselineDevice::attempt(Call call) {
  if (timeout_) throw DeviceFailure(*timeout_);
  try {
    return call();
  } catch (const DeviceFailure& failure) {
    const bool is_late = failure.fault == Fault::timeout;
    const bool has_declined = is_late || failure.fault == Fault::unsupported || failure.fault == Fault::beyond_opvet;
    DeviceFailure named(has_declined ? Fault::unsupported : Fault::exception,
                        "the baseline " + name_ + ": " + failure.what());
    named.is_of_baseline = true;
    if (is_late) timeout_ = named;
    throw DeviceFailure(named);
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

}  // namespace opvet
