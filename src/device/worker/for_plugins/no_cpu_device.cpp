// The worker of plugins links no BLAS. The loader would put its functions in place of a plugin's own of the same name.
#include <stdexcept>

#include "backend/cpu_plugin.hpp"

const OpvetPlugin* opvet::cpu_plugin() { throw std::logic_error("the worker of plugins has no cpu device"); }
