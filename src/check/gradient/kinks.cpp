#include "check/gradient/kinks.hpp"

#include <algorithm>
#include <cmath>

#include "check/gradient/cost.hpp"

namespace opvet {
namespace {

// As many as the budget allows, spread over all of them. The largest is always among them, since a wrong slope often is
// the largest.
std::vector<Index> entries_to_examine(Trial& trial, const ClaimedGradient& gradient, std::vector<Index> suspects) {
  const auto size_at = [&](Index entry) { return std::fabs(gradient.values.entries<double>()[entry]); };
  std::iter_swap(suspects.begin(), std::ranges::max_element(suspects, {}, size_at));
  // Entries of different slices move in the same calls.
  const auto lines = static_cast<double>(std::min(std::ssize(suspects), slice_length(trial, *gradient.variable)));
  const double affordable = affordable_kink_entries(trial);
  const std::size_t stride = lines > affordable ? suspects.size() / static_cast<std::size_t>(affordable) : 1;
  std::vector<Index> examined;
  for (std::size_t k = 0; k < suspects.size(); k += stride) examined.push_back(suspects[k]);
  return examined;
}

Kinks judge_known_kinks(GradientDifferences differences, const ClaimedGradient& gradient,
                        const std::vector<Index>& suspects, const std::vector<bool>& known) {
  const auto is_known = [&](Index entry) { return known[entry]; };
  if (std::ranges::none_of(suspects, is_known)) return {};
  // Where an entry away from any kink differs too, the check fails on that.
  if (!std::ranges::all_of(suspects, is_known) || !differences.differencer()) return {known};
  const auto entries = differences.lines_of(gradient, entries_to_examine(differences.trial(), gradient, suspects));
  const CheckResult verdict = differences.verdict_on(gradient, entries, differences.measure(entries));
  return {known, is_failure(verdict.status) ? std::optional(verdict) : std::nullopt};
}

Kinks measure_kinks(GradientDifferences differences, const ClaimedGradient& gradient,
                    const std::vector<Index>& suspects) {
  if (!differences.differencer()) return {};
  const std::vector<Index> examined = entries_to_examine(differences.trial(), gradient, suspects);
  const auto entries = differences.lines_of(gradient, examined);
  const std::vector<Slope> slopes = differences.measure(entries);
  std::vector<Index> found;
  for (std::size_t k = 0; k < slopes.size(); ++k) {
    if (slopes[k].is_kink && slopes[k].supports(entries.claims[k])) found.push_back(entries.entries[k]);
  }
  if (found.empty()) return {};
  // Where every entry of the sample is at a kink, the others are taken to be.
  Kinks kinks{std::vector<bool>(gradient.values.count())};
  for (const Index entry : found.size() == examined.size() ? suspects : found) kinks.excused[entry] = true;
  return kinks;
}

}  // namespace

Kinks find_kinks(const GradientDifferences& differences, const ClaimedGradient& gradient,
                 const std::vector<Index>& suspects, const std::vector<bool>& known) {
  if (known.empty()) return measure_kinks(differences.with_effort(Effort::resolve), gradient, suspects);
  return judge_known_kinks(differences.with_effort(Effort::confirm), gradient, suspects, known);
}

}  // namespace opvet
