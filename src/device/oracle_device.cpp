#include "device/device.hpp"
#include "oracle/oracle.hpp"

namespace opvet {

Tensors OracleDevice::run(const Graph& graph, const Tensors& inputs) {
  try {
    return evaluate_exactly(graph, inputs);
  } catch (const OpError& error) {
    throw DeviceFailure(Fault::exception, error.what());
  }
}

}  // namespace opvet
