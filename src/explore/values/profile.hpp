#pragma once

#include "graph/op.hpp"

// The kinds of values that break kernels, and the inputs that may hold each.
namespace opvet::explorer {

enum class Profile : std::uint8_t {
  plain,
  positive,
  negative,
  rising,
  wide,
  far,
  offset_up,
  offset_down,
  spikes,
  mixed_scales,
  uneven_slices,
  small,
  tiny,
  subnormal,
  huge,
  near_limit,
  zeros,
  all_zero,
  ties,
  constant,
  edges,
  near_edges,
  outside,
  nan,
  infinity,
  minus_infinity,
  masked,
  singular,
  ill_conditioned,
  repeated,
  diagonal,
  zero_pivot,
  signed_diagonal,
  junk,
  nan_junk,
  // From edition 2. The numbers of the others are part of edition 1.
  near_lowest,
  sorted,
  only_edges,
};

inline constexpr std::size_t kProfileCount = static_cast<std::size_t>(Profile::only_edges) + 1;

inline int first_edition_with(Profile profile) { return profile < Profile::near_lowest ? 1 : 2; }

// How far values may stray from the plain ones: `mild` under a tolerance that the user fixed, `wide` where nothing
// tells the op's domain, and `full` otherwise.
enum class ValueRange : std::uint8_t { mild, wide, full };

// What is known of the values that one input takes.
struct InputTraits {
  Needs needs;
  Interval domain;
  Specials specials = Specials::none;
  ValueRange range = ValueRange::full;
  Tensor sample;  // the user's own values, which then are the plain ones
};

// Completes "x holds …".
std::string_view phrase_of(Profile profile);
// The highest order of derivative that is agreed on such values.
int highest_order(Profile profile);
bool suits(Profile profile, const InputTraits& traits, const TensorType& type);

// The same bits on every machine.
std::vector<double> profile_values(Profile profile, const InputTraits& traits, const TensorType& type, Random random);

}  // namespace opvet::explorer
