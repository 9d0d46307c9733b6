#include "backend/rows.hpp"

namespace opvet::kernels {
namespace {

// One row for each entry of the output.
Rows reduced_rows(const Call& call) {
  const View x = call.input(0);
  const Index count = call.output().count();
  return {read(call.is_null("axes") ? x : x.with_last(call.integers("axes"))), count, x.count() / count};
}

void write_quotients(const Call& call, Rows rows, Index divisor) {
  const Total* totals = totals_of(rows);
  double* out = write(call.output());
  launch(rows.count, [=] OPVET_SHARED(Index row) { out[row] = totals[row].over(static_cast<double>(divisor)); });
}

void sum_kernel(const Call& call) { write_quotients(call, reduced_rows(call), 1); }

void mean_kernel(const Call& call) {
  const Rows rows = reduced_rows(call);
  write_quotients(call, rows, rows.length);
}

void max_kernel(const Call& call) {
  const Rows rows = reduced_rows(call);
  const Peak* peaks = peaks_of(rows);
  double* out = write(call.output());
  launch(rows.count, [=] OPVET_SHARED(Index row) { out[row] = peaks[row].value; });
}

void logsumexp_kernel(const Call& call) {
  const Rows rows = reduced_rows(call);
  const Peak* peaks = peaks_of(rows);
  const Exponentials* sums = exponentials_of(rows, peaks);
  double* out = write(call.output());
  launch(rows.count, [=] OPVET_SHARED(Index row) {
    const double peak = peaks[row].value;
    out[row] = std::isfinite(peak) ? peak + sums[row].log_sum() : peak;
  });
}

const RegisterKernels kReductionKernels{
    {"sum", sum_kernel}, {"mean", mean_kernel}, {"max", max_kernel}, {"logsumexp", logsumexp_kernel}};

}  // namespace
}  // namespace opvet::kernels
