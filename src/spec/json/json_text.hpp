#pragma once

#include <istream>

#include "spec/json/field.hpp"

namespace opvet {

// JSON with comments, perhaps after a byte-order mark. Throws SpecFault, also for a repeated key and past the limits.
SpecJson parse_spec_json(std::string_view text);

// Whether this is one of opvet's reports or manifests, or a JSON Schema. It reads no further than it must.
bool is_other_json(std::istream& stream);

}  // namespace opvet
