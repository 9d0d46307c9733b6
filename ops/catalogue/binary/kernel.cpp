#include "backend/kernel.hpp"

namespace opvet::kernels {
namespace {

template <class Formula>
void map_pairs(const Call& call, Formula formula) {
  const View output = call.output();
  const double* x = read(call.input(0).broadcast_to(output.shape));
  const double* y = read(call.input(1).broadcast_to(output.shape));
  double* out = write(output);
  launch(output.count(), [=] OPVET_SHARED(Index i) { out[i] = formula(x[i], y[i]); });
}

void add_kernel(const Call& call) {
  map_pairs(call, [] OPVET_SHARED(double x, double y) { return x + y; });
}

void sub_kernel(const Call& call) {
  map_pairs(call, [] OPVET_SHARED(double x, double y) { return x - y; });
}

void mul_kernel(const Call& call) {
  map_pairs(call, [] OPVET_SHARED(double x, double y) { return x * y; });
}

void div_kernel(const Call& call) {
  map_pairs(call, [] OPVET_SHARED(double x, double y) { return x / y; });
}

void maximum_kernel(const Call& call) {
  map_pairs(call, [] OPVET_SHARED(double x, double y) { return larger(x, y); });
}

void exceeds_kernel(const Call& call) {
  const double tie = call.real("tie");
  map_pairs(call, [=] OPVET_SHARED(double x, double y) {
    if (x == y) return tie;
    if (x > y) return 1.0;
    return x < y ? 0.0 : kNaN;
  });
}

void where_kernel(const Call& call) {
  const View output = call.output();
  const auto* condition = read<std::uint8_t>(call.input(0).broadcast_to(output.shape));
  const double* x = read(call.input(1).broadcast_to(output.shape));
  const double* y = read(call.input(2).broadcast_to(output.shape));
  double* out = write(output);
  launch(output.count(), [=] OPVET_SHARED(Index i) { out[i] = condition[i] != 0 ? x[i] : y[i]; });
}

const RegisterKernels kBinaryKernels{{"add", add_kernel},    {"sub", sub_kernel},         {"mul", mul_kernel},
                                     {"div", div_kernel},    {"maximum", maximum_kernel}, {"_exceeds", exceeds_kernel},
                                     {"where", where_kernel}};

}  // namespace
}  // namespace opvet::kernels
