#pragma once

#include <optional>

#include "judge/verdict/verdict.hpp"
#include "result/observer.hpp"
#include "spec/case.hpp"
#include "store/arrays/dataset.hpp"

namespace opvet {

// The verdict on two datasets, of which `b` is the reference. After an interrupt there is none.
std::optional<CheckResult> compare_datasets(const Dataset& a, const Dataset& b, const std::optional<Bound>& bound,
                                            const Observer& observer);

}  // namespace opvet
