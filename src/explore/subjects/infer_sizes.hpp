#pragma once

#include "explore/subjects/reference.hpp"
#include "explore/subjects/size_model.hpp"

namespace opvet::explorer {

// A user's case, from which others are made.
struct Example {
  const Case& given;
  const Tensors& inputs;
  const Reference& reference;
  // A case with plain values. Throws OpError and InputError.
  std::function<Case(const SizeModel&, Variation)> build;
};

// For a case without `dims`. It adds what it had to leave as it is to `unreached`.
SizeModel infer_sizes(const Example& example, std::vector<std::string>& unreached);

}  // namespace opvet::explorer
