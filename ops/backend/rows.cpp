#include "backend/rows.hpp"

namespace opvet::kernels {

Rows read_rows(const View& view) { return {read(view), view.count_before(-1), view.size(-1)}; }

const Total* totals_of(Rows rows) {
  return fold<Total>(rows.count, rows.length, RowEntries<double>{rows.entries, rows.length});
}

const Peak* peaks_of(Rows rows) {
  return fold<Peak>(rows.count, rows.length, RowEntries<double>{rows.entries, rows.length});
}

const Peak* largest_magnitudes(Rows rows) {
  return fold<Peak>(rows.count, rows.length,
                    [=] OPVET_SHARED(Index row, Index k) { return std::fabs(rows.entries[row * rows.length + k]); });
}

const Exponentials* exponentials_of(Rows rows, const Peak* peaks) {
  return fold<Exponentials>(rows.count, rows.length, [=] OPVET_SHARED(Index row, Index k) {
    return rows.entries[row * rows.length + k] - peaks[row].value;
  });
}

void softmax_of(Rows rows, double* out) {
  const Peak* peaks = peaks_of(rows);
  launch(rows.count, rows.length, [=] OPVET_SHARED(Index row, Index k) {
    const Index i = row * rows.length + k;
    out[i] = std::exp(rows.entries[i] - peaks[row].value);
  });
  const Total* totals = totals_of({out, rows.count, rows.length});
  launch(rows.count, rows.length,
         [=] OPVET_SHARED(Index row, Index k) { out[row * rows.length + k] /= totals[row].plain; });
}

void reduce_losses(const Call& call, double* losses, Index count, Index counted) {
  const View output = call.output();
  const std::string_view reduction = call.text("reduction");
  if (reduction == "none") return copy(View::packed(losses, output.shape), output);
  const Total* total = totals_of({losses, 1, count});
  const auto divisor = static_cast<double>(reduction == "mean" ? counted : 1);
  double* out = write(output);
  launch(1, [=] OPVET_SHARED(Index) { *out = total->over(divisor); });
}

}  // namespace opvet::kernels
