#pragma once

#include "spec/json/field.hpp"
#include "tensor/fill.hpp"

// The sources of values that a spec writes out. All of it throws SpecFault.
namespace opvet {

// The one key of `object` that names a source, if it has one.
std::optional<Field> find_source(const Field& object);

// From a source that is `uniform`, `normal`, `integers` or `constant`.
Fill read_fill(const Field& source);
// Refuses a fill that has no value in the dtype.
void check_fill_suits(const Fill& fill, DType dtype, const Field& source);

// Refuses ragged lists.
Shape shape_of_values(const Field& values);
// Refuses entries that an integer dtype does not hold.
Tensor read_values(const Field& values, DType dtype);

}  // namespace opvet
