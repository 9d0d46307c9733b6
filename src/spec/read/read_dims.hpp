#pragma once

#include "spec/json/field.hpp"
#include "spec/named_sizes.hpp"

namespace opvet {

// Reads the `dims` of a case, and puts numbers in the place of all its expressions. Throws SpecFault.
NamedSizes resolve_dims(SpecJson& written);

// The list of a dim's or a contract's `values`, and a `multiple_of`.
Shape read_size_values(const Field& list);
Index read_multiple(const Field& field);

}  // namespace opvet
