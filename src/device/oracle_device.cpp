#include "device/device.hpp"
#include "graph/oracle.hpp"

namespace opvet {

Tensors OracleDevice::run(const Graph& graph, const Tensors& inputs) {
  try {
    return evaluate_exactly(graph, inputs);
  } catch (const OpError& error) {
    throw DeviceFailure(Fault::exception, error.what());
  }
}

}  // namespace opvet
