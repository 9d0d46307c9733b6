#include "backend/kernel.hpp"

namespace opvet::kernels {
namespace {

void neg_kernel(const Call& call) {
  map_entries(call, [] OPVET_SHARED(double x) { return -x; });
}

void abs_kernel(const Call& call) {
  map_entries(call, [] OPVET_SHARED(double x) { return std::fabs(x); });
}

void exp_kernel(const Call& call) {
  map_entries(call, [] OPVET_SHARED(double x) { return std::exp(x); });
}

void log_kernel(const Call& call) {
  map_entries(call, [] OPVET_SHARED(double x) { return std::log(x); });
}

void sqrt_kernel(const Call& call) {
  map_entries(call, [] OPVET_SHARED(double x) { return std::sqrt(x); });
}

void tanh_kernel(const Call& call) {
  map_entries(call, [] OPVET_SHARED(double x) { return std::tanh(x); });
}

void sigmoid_kernel(const Call& call) {
  map_entries(call, [] OPVET_SHARED(double x) { return logistic(x); });
}

void erfc_kernel(const Call& call) {
  map_entries(call, [] OPVET_SHARED(double x) { return std::erfc(x); });
}

void log1p_kernel(const Call& call) {
  map_entries(call, [] OPVET_SHARED(double x) { return std::log1p(x); });
}

void binade_kernel(const Call& call) {
  map_entries(call, [] OPVET_SHARED(double x) {
    if (x == 0 || !std::isfinite(x)) return 1.0;
    int exponent = 0;
    std::frexp(x, &exponent);
    return std::ldexp(1.0, exponent - 1);
  });
}

void finite_part_kernel(const Call& call) {
  map_entries(call, [] OPVET_SHARED(double x) { return std::isfinite(x) ? x : 0; });
}

const RegisterKernels kUnaryKernels{{"neg", neg_kernel},
                                    {"abs", abs_kernel},
                                    {"exp", exp_kernel},
                                    {"log", log_kernel},
                                    {"sqrt", sqrt_kernel},
                                    {"tanh", tanh_kernel},
                                    {"sigmoid", sigmoid_kernel},
                                    {"_erfc", erfc_kernel},
                                    {"_log1p", log1p_kernel},
                                    {"_binade", binade_kernel},
                                    {"_finite_part", finite_part_kernel}};

}  // namespace
}  // namespace opvet::kernels
