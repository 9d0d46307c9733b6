#pragma once

#include "result/result.hpp"

namespace opvet::explorer {

DType float_dtype_of(const CaseResult& result);

// Over all the checks that failed. It is infinite for a crash, a guard, or a result of the wrong form.
Excess excess_of(const CaseResult& result);

// Whether all that failed is near its expected value, as a kernel that works in a narrower type is.
bool is_close(const CaseResult& result);

}  // namespace opvet::explorer
