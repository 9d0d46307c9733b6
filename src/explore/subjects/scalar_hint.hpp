#pragma once

#include <string>
#include <vector>

#include "graph/attrs.hpp"

namespace opvet::explorer {

// Values of an attribute that only the caller of `opvet.check` can know of. The user's case need not have it.
struct ScalarHint {
  std::string name;
  std::vector<AttrValue> values;
  bool is_default = false;  // its one value is what the user has left out, and variants get others like it
  bool is_seldom = false;   // its values leave something unchecked, so most variants do without
  std::string gradient_of;  // the input of which it says whether it requires a gradient
  // Not empty where it puts a number or another input in place of an input. These are the inputs that it is about.
  std::vector<std::string> stand_in_for;
};

}  // namespace opvet::explorer
