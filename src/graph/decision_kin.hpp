#pragma once

namespace opvet {

// How a decision stands to the others of its graph. A kernel takes a decision once, however often a definition repeats
// it, and decisions on one quantity see it on the same side. Each is named by its last output.
struct DecisionKin {
  int first_twin = 0;
  int first_on_quantity = 0;
  bool shares_quantity = false;  // with one that is not its twin, as a floor does with a ceiling
  bool is_swapped = false;       // its operands come in the other order than those of `first_on_quantity`
};

}  // namespace opvet
