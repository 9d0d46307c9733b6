#pragma once

#include "result/result.hpp"

namespace opvet {

// What a failure has that the earlier failure of the same case had not, in words; empty where there is nothing.
// Without `has_same_inputs`, the sizes of errors vary by chance, and only a vast growth counts.
std::string worsening_of(const CaseResult& earlier, const CaseResult& now, bool has_same_inputs);

// Of two findings of explore: whether it is now of a graver kind, needs no condition any more, or is off by NaN.
bool is_graver_finding(const CaseResult& earlier, const CaseResult& now);

}  // namespace opvet
