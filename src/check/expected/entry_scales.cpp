#include "check/expected/entry_scales.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "check/trial/wide_run.hpp"

namespace opvet {
namespace {

// Formulas such as 1 + tanh x have terms of this size however small their results are, so no group's scale is less.
constexpr double kUnitScale = 1;
// Two groups are apart where so many powers of two in a row hold no entry. Values of one distribution leave no such
// gap.
constexpr int kEmptyOctaves = 3;

}  // namespace

EntryScales::EntryScales(const Tensor& sizes) : whole_(root_mean_square(sizes)) {
  if (!(whole_ > kUnitScale)) return;
  std::set<int> octaves;
  for (const double size : sizes.entries<double>()) {
    if (std::isfinite(size)) octaves.insert(std::ilogb(std::max(std::fabs(size), kUnitScale)));
  }
  const auto last_lower =
      std::ranges::adjacent_find(octaves, [](int lower, int upper) { return upper - lower > kEmptyOctaves; });
  if (last_lower == octaves.end()) return;
  boundary_ = std::ldexp(1.0, *last_lower + 1);
  Tensor lower = sizes.clone();
  std::ranges::replace_if(
      lower.entries<double>(), [this](double size) { return std::fabs(size) >= boundary_; }, kNaN);
  lower_ = std::max(root_mean_square(lower), kUnitScale);
}

}  // namespace opvet
