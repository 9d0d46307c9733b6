#pragma once

#include <optional>
#include <vector>

namespace opvet {

// Signs that change the results by less than this share have no say in them.
inline constexpr double kLeastShareOfSign = 1e-6;

// A search tries all choices of so many signs, and the kernel's own is nearer than any that matches by chance.
inline constexpr int kMostSearchedSigns = 12;

// Whether the terms, of which there is at least one, span so many directions that a search finds their signs from their
// sum.
bool sum_tells_signs(std::vector<std::vector<double>> terms);

// Which terms to subtract, and not to add, so that their sum is nearest to `target`. Nothing where the terms span so
// few directions that some signs would match any target. The search gives up after `work` multiply-adds.
std::optional<std::vector<bool>> nearest_signed_sum(std::vector<std::vector<double>> terms, std::vector<double> target,
                                                    double work);

}  // namespace opvet
