#pragma once

#include <opvet/plugin.h>

namespace opvet {

// The built-in cpu kernels. Link opvet_cpu_kernels, and call `open` before the first kernel.
const OpvetPlugin* cpu_plugin();

}  // namespace opvet
