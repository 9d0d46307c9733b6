#pragma once

#include "device/device.hpp"
#include "judge/estimate/computation.hpp"

// Many calls only measure a kernel, and nothing has expected values for them. One that looks spoilt is made again.
namespace opvet {

// Whether some result has an infinity or a NaN, and that of `earlier` has none.
bool has_new_non_finite(const Tensors& results, const Tensors& earlier);
// That either way round, or an output is further from `earlier` than any rounding or small move of the inputs takes it.
bool is_far_from(const Tensors& results, const Tensors& earlier, const Computation& computation);

// Makes the call that gave `results` again. Throws a guard's DeviceFailure if the two are far apart.
void require_unspoilt(Device& device, const Computation& computation, const Tensors& inputs, const Tensors& results);

}  // namespace opvet
