#include "backend/matrices.hpp"
#include "backend/rows.hpp"

namespace opvet::kernels {
namespace {

// fraction · 2^exponent: a product that leaves the range only if its last value does.
struct WideProduct {
  OPVET_SHARED void multiply(double factor) {
    int shift = 0;
    const double significand = std::frexp(factor, &shift);
    multiply(WideProduct{significand, shift});
  }
  OPVET_SHARED void multiply(const WideProduct& other) {
    int shift = 0;
    fraction = std::frexp(fraction * other.fraction, &shift);
    exponent += other.exponent + shift;
  }
  OPVET_SHARED double value() const {
    return std::ldexp(fraction, static_cast<int>(std::max(Index{-4096}, std::min(exponent, Index{4096}))));
  }

  double fraction = 1;
  Index exponent = 0;
};

// Scales the rows whose size could take elimination out of range, and returns the factors that undo it.
// Other rows stay, and so keep their pivots.
const double* balance_rows(double* entries, Index rows, Index n) {
  const Peak* largest = largest_magnitudes({entries, rows, n});
  double* units = scratch(rows);
  launch(rows, [=] OPVET_SHARED(Index row) {
    const double scale = unit_scale(largest[row].value);
    units[row] = scale < 0x1p-256 || scale > 0x1p256 ? 1 / scale : 1;
  });
  undo_scales(entries, rows, n, units);
  return units;
}

void det(const Call& call) {
  const View x = call.input(0);
  const Index batch = x.count_before(-2);
  const int n = lapack::size32(x.size(-1));
  double* out = write(call.output());
  if (n == 0) return fill(out, batch, 1.0);

  double* by_rows = clone(x);
  require_finite(by_rows, x.count());
  const double* row_units = balance_rows(by_rows, batch * n, n);
  double* a = clone(View::packed(by_rows, x.shape).transposed());
  const double* column_units = balance_rows(a, batch * n, n);
  int* pivots = scratch<int>(batch * n);
  const int* infos = upload(lapack::getrf(batch, n, a, pivots));
  launch(batch, [=] OPVET_SHARED(Index matrix) {
    WideProduct product;
    for (Index k = 0; k < n; ++k) {
      const Index line = matrix * n + k;
      product.multiply(pivots[line] == k + 1 ? a[line * n + k] : -a[line * n + k]);
      product.multiply(row_units[line]);
      product.multiply(column_units[line]);
    }
    out[matrix] = infos[matrix] == 0 ? product.value() : 0;
  });
}

// The product of those before an entry and those after it, so that nothing is divided by a zero.
void product_of_others(const Call& call) {
  const Rows x = read_rows(call.input(0));
  auto* before = scratch<WideProduct>(x.count * x.length);
  double* out = write(call.output());
  launch(x.count, [=] OPVET_SHARED(Index row) {
    const Index first = row * x.length;
    WideProduct prefix;
    for (Index i = first; i < first + x.length; ++i) {
      before[i] = prefix;
      prefix.multiply(x.entries[i]);
    }
    WideProduct suffix;
    for (Index i = first + x.length - 1; i >= first; --i) {
      before[i].multiply(suffix);
      out[i] = before[i].value();
      suffix.multiply(x.entries[i]);
    }
  });
}

const RegisterKernels kDetKernels{{"det", det, kLinearAlgebraDTypes}, {"_product_of_others", product_of_others}};

}  // namespace
}  // namespace opvet::kernels
