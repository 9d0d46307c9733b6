#pragma once

#include <opvet/plugin.h>

namespace opvet {

// Loads the kernels of the cuda device, with the system's CUDA libraries or else those from pip. Throws InputError.
const OpvetPlugin* load_cuda_module(int ordinal);

}  // namespace opvet
