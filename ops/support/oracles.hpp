#pragma once

#include <algorithm>
#include <cmath>

#include "oracle/oracle_call.hpp"
#include "tensor/convert.hpp"

// Loops that the oracles of many ops share.
namespace opvet {

// The Real of a generic lambda's OracleCall.
template <class Call>
using RealOf = typename std::remove_cvref_t<Call>::Number;

// One input, read as if it were broadcast to the first output.
template <class Real>
class Broadcast {
 public:
  Broadcast(const OracleCall<Real>& call, std::size_t input)
      : now_(call.in[input]),
        exact_(call.exact_in[input]),
        stride_(now_.size() == 1 ? 0 : 1),
        deviations_(call.arithmetic.deviations) {
    if (stride_ != 0 && now_.size() != call.out[0].size()) {
      offsets_ = offsets_of(call.shapes[0], broadcast_strides(call.shape(input), call.shapes[0]));
    }
  }

  Real operator[](std::size_t i) const { return now_[at(i)]; }
  Real exact(std::size_t i) const { return exact_[at(i)]; }
  Real deviation(std::size_t i) const { return (*this)[i] == exact(i) ? 0 : (*this)[i] - exact(i); }
  // Within its allowed error the value may be zero, so a quotient or logarithm of it has no bound.
  bool may_vanish(std::size_t i) const { return deviations_ * std::fabs(deviation(i)) > std::fabs(exact(i)); }

 private:
  std::size_t at(std::size_t i) const { return offsets_.empty() ? i * stride_ : offsets_[i]; }

  std::span<const Real> now_;
  std::span<const Real> exact_;
  std::size_t stride_;
  double deviations_;
  std::vector<Index> offsets_;
};

template <class Real, class Value>
void fill_output(OracleCall<Real>& call, Value value) {
  for (std::size_t i = 0; i < call.out[0].size(); ++i) call.out[0][i] = value(i);
}

// In the exact pass, sets the amplitude of each finite entry to c · scale(i).
template <class Real, class Scale>
void round_output(OracleCall<Real>& call, Scale scale) {
  if (call.pass != Pass::exact) return;
  call.amplitude().resize(call.out[0].size());
  for (std::size_t i = 0; i < call.amplitude().size(); ++i) {
    const Real amplitude = call.arithmetic.unit * scale(i);
    call.amplitude()[i] = std::isfinite(call.out[0][i]) && std::isfinite(amplitude) ? std::fabs(amplitude) : 0;
  }
}

// A library function rounds its argument once, which sensitivity(x, f(x)) = x f′(x) carries over, and its result twice.
template <class Real, class Function, class Sensitivity>
void map_and_round(OracleCall<Real>& call, Function function, Sensitivity sensitivity) {
  fill_output(call, [&](std::size_t i) { return function(call.in[0][i]); });
  round_output(call, [&](std::size_t i) {
    const Real carried = std::fabs(sensitivity(call.in[0][i], call.out[0][i]));
    return 2 * std::fabs(call.out[0][i]) + (std::isfinite(carried) ? carried : 0);
  });
}

template <class Function, class Sensitivity>
Op::Oracle library_map(Function /*function*/, Sensitivity /*sensitivity*/) {
  return oracle_of([](auto& call) { map_and_round(call, Function(), Sensitivity()); });
}

// For an output that is kept in `dtype`: applies the ends of its range, and in the exact pass sets the amplitudes.
// Without `may_overflow`, a kernel has no right to keep a value there that does not fit.
template <class Real>
void round_to_storage(OracleCall<Real>& call, DType dtype, bool may_overflow = true) {
  const RangeOutcome outcome = call.arithmetic.outcome;
  const bool may_flush = may_flush_subnormals(dtype);
  if (outcome != RangeOutcome::any) {
    RangeLimits limits = range_limits(dtype, outcome, may_flush);
    if (!may_overflow) limits.largest = kInfinity;
    for (Real& entry : call.out[0]) entry = limits.applied_to(entry);
  }
  if (call.pass != Pass::exact) return;
  const Real unit = unit_roundoff(dtype);
  const Real largest = may_overflow && outcome == RangeOutcome::any ? largest_finite(dtype) : kInfinity;
  const bool flushes = may_flush && outcome == RangeOutcome::any;
  const Real tiny = outcome == RangeOutcome::kept
                        ? 0
                        : least_normal(dtype) * (flushes ? 1 : unit);  // the largest error of an underflow
  call.amplitude().resize(call.out[0].size());
  for (std::size_t i = 0; i < call.amplitude().size(); ++i) {
    const Real size = std::fabs(call.out[0][i]);
    const Real underflow = size < tiny ? size : (flushes ? 0 : tiny);
    if (std::isfinite(size)) call.amplitude()[i] = size > largest ? Real(kNaN) : std::max(unit * size, underflow) / 2;
  }
}

// The first output takes the first input's entries at these offsets.
template <class Real>
void pick_entries(OracleCall<Real>& call, const Shape& strides, Index start = 0) {
  const std::vector<Index> offsets = offsets_of(call.shapes[0], strides);
  fill_output(call, [&](std::size_t i) { return call.in[0][start + offsets[i]]; });
}

// The inputs one after another, within each of `blocks` blocks.
template <class Real>
void concatenate_inputs(OracleCall<Real>& call, Index blocks) {
  auto next = call.out[0].begin();
  for (Index block = 0; block < blocks; ++block) {
    for (const auto& input : call.in)
      next = std::copy_n(input.begin() + block * (input.size() / blocks), input.size() / blocks, next);
  }
}

// The second input where the first holds, and the third elsewhere.
template <class Real>
void select_entries(OracleCall<Real>& call) {
  const Broadcast condition(call, 0);
  const Broadcast x(call, 1);
  const Broadcast y(call, 2);
  fill_output(call, [&](std::size_t i) {
    if (std::isnan(condition[i])) return condition[i];
    return condition[i] != 0 ? x[i] : y[i];
  });
}

// Takes the noise from the entries that `dtype` holds as they are.
template <class Real>
void keep_representable(OracleCall<Real>& call, DType dtype) {
  std::vector<Real>& amplitude = call.amplitude();
  if (call.pass != Pass::exact) return;
  for (std::size_t i = 0; i < amplitude.size(); ++i) {
    if (round_to(dtype, static_cast<double>(call.out[0][i])) == call.out[0][i]) amplitude[i] = 0;
  }
  if (std::ranges::all_of(amplitude, [](Real entry) { return entry == 0; })) amplitude = {};
}

// The larger one; NaN if either is.
template <class Real>
Real larger(Real a, Real b) {
  return a > b || std::isnan(a) ? a : b;
}

}  // namespace opvet
