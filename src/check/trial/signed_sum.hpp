#pragma once

#include <optional>
#include <vector>

namespace opvet {

// Which terms to subtract, and not to add, so that their sum is nearest to `target`. Nothing where the terms span so
// few directions that some signs would match any target. The search gives up after `work` multiply-adds.
std::optional<std::vector<bool>> nearest_signed_sum(std::vector<std::vector<double>> terms, std::vector<double> target,
                                                    double work);

}  // namespace opvet
