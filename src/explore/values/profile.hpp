#pragma once

#include "explore/values/meaning.hpp"

// The kinds of values that break kernels, and the inputs that may hold each.
namespace opvet::explorer {

// Reports store these numbers, so a new one goes last.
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
  near_lowest,
  sorted,
  only_edges,
  // Each of these has a family of its own.
  sparse,
  banded,
  small_integers,
  skewed,
  empty_segments,
  unread_nan,
  at_max_abs,
  at_min_abs,
  range_ends,
  at_number,
  near_number,
};

inline constexpr std::size_t kProfileCount = static_cast<std::size_t>(Profile::near_number) + 1;

inline bool has_own_family(Profile profile) { return profile >= Profile::sparse; }

// The float values that a contract allows.
struct ValueLimits {
  auto operator<=>(const ValueLimits&) const = default;

  bool finite = false;
  double max_abs = kInfinity;
  double min_abs = 0;
};

// How far values may stray from the plain ones: `mild` under a tolerance that the user fixed, `wide` where nothing
// tells the op's domain, and `full` otherwise.
enum class ValueRange : std::uint8_t { mild, wide, full };

// How far the values of an input go beyond those of the user's case. Reports store these numbers.
enum class Reach : std::uint8_t {
  own,
  further,     // with the same sign: to 0 and past 1, away from a constant, or over the whole range of an integer
  both_signs,  // and with the other sign too
};

// What is known of the values that one input takes.
struct InputTraits {
  Needs needs;
  Interval domain;
  Specials specials = Specials::none;
  ValueRange range = ValueRange::full;
  Tensor sample;                   // the user's own values, which then are the plain ones
  bool is_defined_outside = true;  // the op has an answer, if only NaN, outside the domain
  bool is_fixed = false;           // it always has the values of `sample`
  bool may_be_unread = false;      // a reference can show which of its entries are never read
  Interval stated_domain;          // the user's word, which binds even the plain values
  ValueLimits limits;
  std::optional<double> number;  // that Profile::at_number plants; nothing for the catalogue

  std::shared_ptr<const Meaning> meaning = std::make_shared<Meaning>();

  // Its integers depend on each other, so no profile or layout may repeat them.
  bool is_ordered() const { return needs.fill.is_unique || needs.fill.distribution == Distribution::offsets; }
  // Neither a part of its values nor a rounding of them is a value of it.
  bool must_stay_whole() const { return is_fixed || is_ordered() || meaning->ties_entries(); }
};

// Completes "x holds …".
std::string_view phrase_of(Profile profile);
// The highest order of derivative that is agreed on such values.
int highest_order(Profile profile);
bool suits(Profile profile, const InputTraits& traits, const TensorType& type);

// The same bits on every machine. Throws InputError.
std::vector<double> profile_values(Profile profile, const InputTraits& traits, const TensorType& type, Random random);

}  // namespace opvet::explorer
