#include "backend/rows.hpp"

namespace opvet::kernels {
namespace {

void subtract_means(double* x, Index rows, Index length) {
  const Total* totals = totals_of({x, rows, length});
  launch(rows, length, [=] OPVET_SHARED(Index row, Index k) {
    x[row * length + k] -= totals[row].over(static_cast<double>(length));
  });
}

// x / √(mean x² + eps) · weight + bias, with x and √eps first scaled so that no square leaves the range.
void normalise(const Call& call, bool centre) {
  const View output = call.output();
  const Index rows = output.count_before(-1);
  const Index length = output.size(-1);
  const double root_eps = std::sqrt(call.real("eps"));
  double* x = write_from(output, call.input(0));

  const Peak* largest = largest_magnitudes({x, rows, length});
  double* scales = scratch(rows);
  launch(rows, [=] OPVET_SHARED(Index row) { scales[row] = unit_scale(larger(largest[row].value, root_eps)); });
  launch(rows, length, [=] OPVET_SHARED(Index row, Index k) { x[row * length + k] *= scales[row]; });
  if (centre) {
    subtract_means(x, rows, length);
    subtract_means(x, rows, length);  // what the first mean lost to rounding
  }

  const Total* squares = fold<Total>(
      rows, length, [=] OPVET_SHARED(Index row, Index k) { return x[row * length + k] * x[row * length + k]; });
  double* deviations = scratch(rows);
  launch(rows, [=] OPVET_SHARED(Index row) {
    deviations[row] = std::hypot(std::sqrt(squares[row].over(static_cast<double>(length))), root_eps * scales[row]);
  });

  const double* weight = call.has(1) ? read(call.input(1).broadcast_to({length})) : nullptr;
  const double* bias = call.has(2) ? read(call.input(2).broadcast_to({length})) : nullptr;
  launch(rows, length, [=] OPVET_SHARED(Index row, Index k) {
    double& entry = x[row * length + k];
    entry /= deviations[row];
    if (weight != nullptr) entry *= weight[k];
    if (bias != nullptr) entry += bias[k];
  });
}

void layer_norm(const Call& call) { normalise(call, /*centre=*/true); }

void rms_norm(const Call& call) { normalise(call, /*centre=*/false); }

const RegisterKernels kNormKernels{{"layer_norm", layer_norm}, {"rms_norm", rms_norm}};

}  // namespace
}  // namespace opvet::kernels
