#pragma once

#include "explore/subjects/reference.hpp"
#include "explore/subjects/size_model.hpp"

namespace opvet::explorer {

// The lengths of axes that are tried out. They are primes, and too long to be the small sizes of an example.
inline constexpr Index kTrialLength = 11;
inline constexpr Index kOtherTrialLength = 13;

// A user's case, from which others are made.
struct Example {
  // As SizeModel::variation takes them. Nothing where they make no valid case.
  std::optional<Case> built(const SizeModel& model, const Sizes& sizes, const RankChange* change = nullptr,
                            Index extra_length = 1) const;

  const Case& given;
  const Tensors& inputs;
  const Reference& reference;
  // A case with plain values. Throws OpError and InputError.
  std::function<Case(const SizeModel&, Variation)> build;
};

// For a case without `dims`. It adds what it had to leave as it is to `unreached`.
SizeModel infer_sizes(const Example& example, std::vector<std::string>& unreached);

}  // namespace opvet::explorer
