#pragma once

#include "spec/case.hpp"
#include "spec/json/field.hpp"

namespace opvet {

// The case as an object of a spec, which stands alone: no defaults and no sweep. A case that was built has the values
// of its smallest inputs in it, and the others are left to a reference file.
SpecJson case_json(const Case& spec);

// As `axes=[1]`, one for each attribute that the case sets.
std::vector<std::string> attr_texts(const Case& spec);

}  // namespace opvet
