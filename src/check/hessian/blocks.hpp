#pragma once

#include "check/hessian/derivatives.hpp"
#include "judge/verdict/verdict.hpp"

namespace opvet {

struct JudgedBlock {
  MergedVerdict verdict;
  Tensor expected;             // float64; where no source has a value, the device's own
  bool is_unresolved = false;  // only differences could judge it, and they resolve nothing
};

struct BlockOptions {
  std::optional<Bound> bound;
  std::optional<double> delta;
  bool is_whole = false;  // the rows are all those of the Hessian's blocks, as a reference file has them
};

// Judges the rows' block of each variable: entry by entry against every source of expected values, and against finite
// differences of the derivative one order lower. Those give the transposed entries, so they also check symmetry.
std::vector<JudgedBlock> judge_blocks(const Derivatives& derivatives, const ProductRows& row_set,
                                      const BlockOptions& options);

}  // namespace opvet
