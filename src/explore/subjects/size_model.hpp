#pragma once

#include "explore/subjects/choices.hpp"
#include "spec/build/case_builder.hpp"

namespace opvet::explorer {

using NewLengths = std::map<Index, Index>;  // by the length in the user's case; the least of those that it has become

// Every axis whose size is just this dim becomes two axes, or is dropped.
struct RankChange {
  std::string dim;
  bool splits;
};

// 1 lets a length pass that at which the reference gets too costly for the drawn cases.
inline const ChoiceKey kCostly{ChoiceKind::detail, "costly"};

// How the sizes of a user's case may vary: as its `dims` say, or as they were inferred.
struct SizeModel {
  enum class Beyond : std::uint8_t { any, powers_of_two };

  // The shapes and attributes at these sizes. The new axis of a split has `extra_length`. Throws InputError.
  Variation variation(const Case& given, const Sizes& sizes, const RankChange* change = nullptr,
                      Index extra_length = 1) const;
  // The same at sizes that are chosen.
  Variation choose(const Case& given, Chooser& chooser) const;

  // A dim that is an attribute takes the values that the contract lists for that attribute.
  void take_promised_values(const Contract& contract);

  NewLengths lengths_at(const Sizes& sizes) const;
  // The choices that give the user's own case.
  Settings own_sizes() const;
  // By its `dims` and by the contract.
  Settings declared_bounds(const Contract& contract) const;
  // Whether a size plan sets the dim. The others are picked from a few values.
  bool is_length(const Dim& dim) const;
  // As "x [N4, 2*N8], groups=groups".
  std::string text(const Case& given) const;

  NamedSizes named;
  std::multimap<Index, std::string> lengths;  // where it is inferred: each length of the user's case as an expression
  std::map<std::string, Beyond> open_dims;    // the inferred attributes that take more than their listed values
  std::vector<RankChange> rank_changes;
  Sizes longest;  // of the dims on which the reference is costly
};

// Throws InputError.
Index size_of(const std::string& expression, const Sizes& sizes);

}  // namespace opvet::explorer
