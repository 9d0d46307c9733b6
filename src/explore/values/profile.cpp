#include "explore/values/profile.hpp"

#include <algorithm>
#include <array>
#include <boost/sort/pdqsort/pdqsort.hpp>
#include <cmath>

#include "explore/values/entry_values.hpp"
#include "explore/values/matrix_values.hpp"

namespace opvet::explorer {
namespace {

struct ProfileFacts {
  std::string_view phrase;
  ValueRange range;
  int order;
};

// In the order of Profile.
constexpr std::array<ProfileFacts, kProfileCount> kProfileFacts{{
    {"plain values", ValueRange::mild, 2},
    {"only positive values", ValueRange::mild, 2},
    {"only negative values", ValueRange::mild, 2},
    {"values that rise along each axis", ValueRange::mild, 2},
    {"values up to ±20", ValueRange::wide, 2},
    {"values in the hundreds", ValueRange::wide, 1},
    {"values with a large positive offset", ValueRange::wide, 1},
    {"values with a large negative offset", ValueRange::wide, 1},
    {"a few values far above the rest", ValueRange::wide, 1},
    {"values of very different scales", ValueRange::full, 1},
    {"rows or matrices of very different scales", ValueRange::wide, 1},
    {"small values", ValueRange::wide, 1},
    {"values whose squares underflow", ValueRange::full, 1},
    {"values near the least normal number", ValueRange::full, 1},
    {"values whose squares overflow", ValueRange::full, 1},
    {"values near the largest finite number", ValueRange::full, 1},
    {"exact zeros", ValueRange::mild, 1},
    {"only zeros", ValueRange::wide, 1},
    {"ties", ValueRange::mild, 1},
    {"one value throughout", ValueRange::wide, 1},
    {"edge values", ValueRange::full, 1},
    {"values near the edges of its domain", ValueRange::full, 1},
    {"values outside its domain", ValueRange::full, 0},
    {"NaN", ValueRange::full, 0},
    {"+inf", ValueRange::full, 0},
    {"-inf", ValueRange::full, 1},
    {"runs of -inf", ValueRange::full, 1},
    {"a singular matrix", ValueRange::full, 1},
    {"an ill-conditioned matrix", ValueRange::full, 1},
    {"a matrix with repeated singular values", ValueRange::full, 1},
    {"a diagonal matrix", ValueRange::mild, 1},
    {"a matrix that needs pivoting", ValueRange::mild, 1},
    {"negative values on its diagonal", ValueRange::mild, 2},
    {"numbers in its unused triangle", ValueRange::mild, 2},
    {"NaN in its unused triangle", ValueRange::full, 1},
    {"values near the lowest finite number", ValueRange::full, 1},
    {"sorted values", ValueRange::mild, 1},
    {"only edge values", ValueRange::full, 1},
    {"a sparse matrix", ValueRange::full, 1},
    {"a banded matrix", ValueRange::full, 1},
    {"a matrix of small integers", ValueRange::full, 1},
    {"mostly one index", ValueRange::mild, 1},
    {"empty segments", ValueRange::mild, 1},
    {"NaN where the reference never reads", ValueRange::mild, 0},
    {"values near the contract's max_abs", ValueRange::full, 1},
    {"values near the contract's min_abs", ValueRange::full, 1},
    {"the least and the greatest integers of its range", ValueRange::mild, 1},
    {"values at and around a number", ValueRange::wide, 1},
    {"values of one sign near a number", ValueRange::wide, 1},
}};

const ProfileFacts& facts_of(Profile profile) { return kProfileFacts.at(static_cast<std::size_t>(profile)); }

bool is_patterned_matrix(Profile profile) { return profile >= Profile::sparse && profile <= Profile::small_integers; }

bool is_for_matrices(Profile profile) {
  return (profile >= Profile::singular && profile <= Profile::nan_junk) || is_patterned_matrix(profile);
}

bool is_scaling(Profile profile) {
  return profile == Profile::uneven_slices || profile == Profile::small || profile == Profile::tiny ||
         profile == Profile::huge || profile == Profile::at_max_abs || profile == Profile::at_min_abs;
}

// Whether its values, or the exact results, are not all finite.
bool is_special(Profile profile) {
  return (profile >= Profile::outside && profile <= Profile::masked) || profile == Profile::nan_junk ||
         profile == Profile::unread_nan;
}

// Other profiles are scaled into the limits. These would then no longer be what their names say.
bool suits_limits(Profile profile, const ValueLimits& limits, DType dtype) {
  const bool has_max = limits.max_abs < largest_finite(dtype);
  const bool has_min = limits.min_abs > least_normal(dtype);
  if (is_special(profile)) return !limits.finite;
  switch (profile) {
    case Profile::huge:
      return limits.max_abs > std::sqrt(largest_finite(dtype));
    case Profile::near_limit:
    case Profile::near_lowest:
      return !has_max;
    case Profile::tiny:
      return limits.min_abs < std::sqrt(least_normal(dtype));
    case Profile::subnormal:
      return !has_min;
    case Profile::at_max_abs:
      return has_max;
    case Profile::at_min_abs:
      return has_min;
    default:
      return true;
  }
}

bool suits_integers(Profile profile, const InputTraits& traits) {
  if (traits.needs.fill.distribution == Distribution::offsets) return profile == Profile::empty_segments;
  if (traits.needs.fill.is_unique) return profile == Profile::sorted;
  return profile == Profile::constant || profile == Profile::sorted ||
         (profile == Profile::range_ends && traits.number &&
          traits.needs.fill.distribution == Distribution::integers) ||
         (profile == Profile::skewed && traits.needs.fill.distribution == Distribution::integers) ||
         (profile == Profile::edges && !traits.needs.landmarks.empty());
}

bool suits_domain(Profile profile, const InputTraits& traits) {
  const bool has_floor = traits.domain.low > -kInfinity;
  const bool has_ceiling = traits.domain.high < kInfinity;
  const bool takes_all = traits.specials == Specials::all;
  switch (profile) {
    case Profile::positive:
    case Profile::rising:
    case Profile::offset_up:
    case Profile::near_limit:
      return !has_ceiling;
    case Profile::uneven_slices:
    case Profile::wide:
    case Profile::far:
    case Profile::spikes:
    case Profile::mixed_scales:
    case Profile::huge:
    case Profile::at_max_abs:
      return !has_ceiling || !has_floor;  // values over a ceiling are mirrored
    case Profile::at_min_abs:
      return traits.domain.low <= 0 && traits.domain.high >= 0;
    case Profile::unread_nan:
      return traits.may_be_unread;
    case Profile::negative:
    case Profile::offset_down:
    case Profile::near_lowest:
      return !has_floor;
    case Profile::sorted:
    case Profile::skewed:
    case Profile::empty_segments:
    case Profile::range_ends:
      return false;
    case Profile::at_number:
    case Profile::near_number:
      return traits.number.has_value();
    case Profile::only_edges:
      return has_floor && has_ceiling;
    case Profile::zeros:
    case Profile::all_zero:
      return traits.domain.low <= 0 && traits.domain.high >= 0;
    case Profile::edges:
      return has_floor || has_ceiling || !traits.needs.landmarks.empty();
    case Profile::near_edges:
      return has_floor || has_ceiling;
    case Profile::outside:
      return has_floor && takes_all && traits.is_defined_outside;
    case Profile::nan:
      return takes_all;
    case Profile::infinity:
      return takes_all && !has_ceiling;
    case Profile::minus_infinity:
    case Profile::masked:
      return traits.specials != Specials::none && !has_floor;
    default:
      return true;
  }
}

bool suits_matrices(Profile profile, const InputTraits& traits, const Shape& shape) {
  const Needs& needs = traits.needs;
  const bool is_triangular = needs.read == Structure::lower || needs.read == Structure::upper;
  const bool is_regular = needs.invertible || needs.read == Structure::spd;
  switch (profile) {
    case Profile::singular:
      return !is_regular;
    case Profile::ill_conditioned:
    case Profile::repeated:
    case Profile::diagonal:
    case Profile::sparse:
    case Profile::banded:
    case Profile::small_integers:
      return true;
    case Profile::zero_pivot:
      return needs.fill.structure == Structure::general && shape.back() == shape.end()[-2];
    case Profile::signed_diagonal:
    case Profile::junk:
    case Profile::nan_junk:
      return is_triangular;
    case Profile::rising:
    case Profile::subnormal:
    case Profile::near_limit:
    case Profile::near_lowest:
    case Profile::far:
      return false;
    default:
      return is_scaling(profile) || (!is_regular && suits_domain(profile, traits));
  }
}

bool suits_meaning(Profile profile, const Meaning& meaning) {
  using enum Profile;
  const auto is_among = [&](std::initializer_list<Profile> profiles) {
    return std::ranges::count(profiles, profile) > 0;
  };
  if (meaning.is_mask || !meaning.angles.empty()) return false;
  if (meaning.order && meaning.order->is_strict &&
      is_among({at_number, zeros, all_zero, ties, constant, edges, only_edges}))
    return false;
  // Normalising takes every scale away, and a NaN or an infinity has no place in an order.
  if (meaning.normalisation) return is_among({positive, rising, wide, spikes, zeros, ties, constant});
  return !meaning.order || !is_special(profile);
}

// So that rounding takes no value outside.
Interval domain_in_dtype(Interval domain, DType dtype) {
  const auto inward = [&](double low) {
    return std::isinf(low) ? low : is_integral(dtype) ? std::ceil(low) : round_up_to(dtype, low);
  };
  return {inward(domain.low), std::max(inward(domain.low), -inward(-domain.high))};
}

// Values that are drawn from a small sample would be full of ties, which the sample may not have. So they are drawn
// from between its neighbours, where it has no tie itself.
void draw_between(std::span<double> values, std::vector<double> sample, Random& random) {
  constexpr std::size_t kMostNeighbours = 2048;
  for (std::size_t i = 0; sample.size() > kMostNeighbours && i < kMostNeighbours; ++i)
    std::swap(sample[i], sample[random.integer(static_cast<Index>(i), std::ssize(sample) - 1)]);
  sample.resize(std::min(sample.size(), kMostNeighbours));
  boost::sort::pdqsort(sample.begin(), sample.end());
  for (double& value : values) {
    const double place = random.uniform() * static_cast<double>(sample.size() - 1);
    const auto below = static_cast<std::size_t>(place);
    value = sample[below] + (place - static_cast<double>(below)) * (sample[below + 1] - sample[below]);
  }
}

// Counts, codes, masks and angles have no values between theirs.
bool is_continuous(const std::vector<double>& sample, const Meaning& meaning) {
  const auto is_moderate = [](double value) { return std::isfinite(2 * value); };
  const auto is_whole = [](double value) { return value == std::floor(value); };
  return sample.size() > 1 && meaning.angles.empty() && meaning.in_each_row.empty() &&
         std::ranges::all_of(sample, is_moderate) && !std::ranges::all_of(sample, is_whole);
}

std::vector<double> plain_values(const InputTraits& traits, const TensorType& type, Random random) {
  if (!traits.sample) return generate(traits.needs.fill, type, Layout::contiguous, random).values();
  std::vector<double> sample = traits.sample.values();
  if (traits.sample.shape() == type.shape) return sample;
  if (sample.empty() || traits.needs.is_matrix) return plain_values({.needs = traits.needs}, type, random);
  std::vector<double> values(count_of(type.shape));
  if (is_float(type.dtype) && is_continuous(sample, *traits.meaning)) {
    draw_between(values, std::move(sample), random);
  } else {
    for (double& value : values) value = sample[random.integer(0, std::ssize(sample) - 1)];
  }
  return values;
}

}  // namespace

std::string_view phrase_of(Profile profile) { return facts_of(profile).phrase; }

int highest_order(Profile profile) { return facts_of(profile).order; }

bool suits(Profile profile, const InputTraits& traits, const TensorType& type) {
  if (profile == Profile::plain) return true;
  if (traits.is_fixed || facts_of(profile).range > traits.range) return false;
  if (!is_float(type.dtype) || traits.is_ordered()) return suits_integers(profile, traits);
  if (!suits_limits(profile, traits.limits, type.dtype) || !suits_meaning(profile, *traits.meaning)) return false;
  if (traits.needs.is_matrix) return suits_matrices(profile, traits, type.shape);
  return !is_for_matrices(profile) && suits_domain(profile, traits);
}

std::vector<double> profile_values(Profile profile, const InputTraits& traits, const TensorType& type, Random random) {
  std::vector<double> values = plain_values(traits, type, random.fork("plain"));
  if (values.empty()) return values;
  const Interval inside = domain_in_dtype(traits.stated_domain, type.dtype);
  if (is_patterned_matrix(profile)) {
    give_matrices_pattern(values, profile, traits.needs, type.shape, random);
  } else if (is_for_matrices(profile)) {
    vary_matrices(values, profile, traits.needs, type, random);
  } else {
    vary_entries(values, profile, traits, type, random);
    const Structure structure = traits.needs.fill.structure;
    if (profile != Profile::plain && !is_scaling(profile) && structure != Structure::general) {
      values = impose_structure(Tensor::from_values(type.dtype, type.shape, values), structure, {}, random).values();
    }
  }
  const bool is_sample = profile == Profile::plain && traits.sample && traits.sample.shape() == type.shape;
  if (!is_sample) impose(*traits.meaning, values, type.shape, random.fork("meaning"));
  for (double& value : values) {
    if (!std::isnan(value)) value = std::clamp(value, inside.low, inside.high);
  }
  return values;
}

}  // namespace opvet::explorer
