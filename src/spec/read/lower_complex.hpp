#pragma once

#include "spec/json/field.hpp"

namespace opvet {

// Rewrites the complex inputs of a resolved case as floats, with a last axis for the real and the imaginary part. The
// attribute "complex_inputs" lists their places, so that a worker can hand them over as complex. Throws SpecFault.
void lower_complex_inputs(SpecJson& resolved);

}  // namespace opvet
