#pragma once

// What several ops need of the rows of a packed array.

#include "backend/fold.hpp"
#include "backend/kernel.hpp"

namespace opvet::kernels {

struct Rows {
  const double* entries;
  Index count;
  Index length;
};

// Along the last axis.
Rows read_rows(const View& view);

const Total* totals_of(Rows rows);
const Peak* peaks_of(Rows rows);
const Peak* largest_magnitudes(Rows rows);

// Σ exp(x − peak) of a row. The terms that are 1 are counted apart, so that a logarithm near 0 keeps its digits.
struct Exponentials {
  OPVET_SHARED void add(double shifted) { add(shifted == 0 ? Exponentials{1, 0} : Exponentials{0, std::exp(shifted)}); }
  OPVET_SHARED void add(const Exponentials& other) {
    ones += other.ones;
    rest += other.rest;
  }
  OPVET_SHARED double log_sum() const { return std::log1p((ones - 1) + rest); }

  double ones = 0;
  double rest = 0;
};

const Exponentials* exponentials_of(Rows rows, const Peak* peaks);
// `out` may be the rows' own entries.
void softmax_of(Rows rows, double* out);

// Writes the call's output as its attribute `reduction` says. A mean divides by `counted`.
void reduce_losses(const Call& call, double* losses, Index count, Index counted);

}  // namespace opvet::kernels
