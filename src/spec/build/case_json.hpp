#pragma once

#include "spec/case.hpp"
#include "spec/json/field.hpp"

namespace opvet {

// The case as an object of a spec, which stands alone: no defaults and no sweep. A case that was built has the values
// of its smallest inputs in it, and the others are left to a reference file.
SpecJson case_json(const Case& spec);

// An input without the source of its values.
SpecJson outline_json(const InputRecipe& input);

// The nodes as a spec's "graph" has them.
std::string nodes_text(const Graph& graph);

// Each name with its value as JSON.
std::vector<std::pair<std::string, std::string>> attrs_as_json(const Attrs& attrs);

// As `axes=[1]`, one for each attribute that the case sets.
std::vector<std::string> attr_texts(const Case& spec);

}  // namespace opvet
