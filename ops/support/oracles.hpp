#pragma once

#include <algorithm>
#include <cmath>

#include "oracle/oracle_call.hpp"
#include "support/broadcast_runs.hpp"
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
    if (input < call.positive_inputs.size() && call.positive_inputs[input]) {
      const DType dtype = call.signature.inputs[input]->dtype;
      if (is_float(dtype)) largest_vanishing_ = least_normal(dtype) / unit_roundoff(dtype);
    }
    if (stride_ != 0 && now_.size() != call.out[0].size()) {
      offsets_ = offsets_of(call.shapes[0], broadcast_strides(call.shape(input), call.shapes[0]));
    }
  }

  Real operator[](std::size_t i) const { return now_[at(i)]; }
  Real exact(std::size_t i) const { return exact_[at(i)]; }
  Real deviation(std::size_t i) const { return (*this)[i] == exact(i) ? 0 : (*this)[i] - exact(i); }
  // Within its allowed error the value may be zero, so a quotient or logarithm of it has no bound.
  bool may_vanish(std::size_t i) const {
    return std::fabs(exact(i)) < largest_vanishing_ && deviations_ * std::fabs(deviation(i)) > std::fabs(exact(i));
  }

 private:
  std::size_t at(std::size_t i) const { return offsets_.empty() ? i * stride_ : offsets_[i]; }

  std::span<const Real> now_;
  std::span<const Real> exact_;
  std::size_t stride_;
  double deviations_;
  double largest_vanishing_ = kInfinity;  // a sum of positive terms vanishes only where those underflow
  std::vector<Index> offsets_;
};

template <class Real, class Value>
void fill_output(OracleCall<Real>& call, Value value) {
  const std::span<Real> out = call.out[0];
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = value(i);
}

// Fills `out`, which has the first output's shape, from the first two inputs as they broadcast to it.
template <class Real, class Combine>
void combine_into(const OracleCall<Real>& call, std::span<Real> out, Combine combine) {
  const BroadcastRuns runs(call.signature, call.shapes[0]);
  for (std::size_t run = 0; run < runs.starts[0].size(); ++run) {
    Real* to = out.data() + run * runs.length;
    const Real* x = call.in[0].data() + runs.starts[0][run];
    const Real* y = call.in[1].data() + runs.starts[1][run];
    if (runs.steps[0] == runs.steps[1] && runs.steps[0] == 1) {
      for (Index i = 0; i < runs.length; ++i) to[i] = combine(x[i], y[i]);
    } else if (const Real same = *y; runs.steps[0] == 1) {
      for (Index i = 0; i < runs.length; ++i) to[i] = combine(x[i], same);
    } else {
      for (Index i = 0; i < runs.length; ++i) to[i] = combine(*x, y[i * runs.steps[1]]);
    }
  }
}

// |amplitude| where that and the entry are finite, and else 0.
template <class Real>
Real finite_amplitude(Real entry, Real amplitude) {
  return (std::fabs(entry) < kInfinity) & (std::fabs(amplitude) < kInfinity) ? std::fabs(amplitude) : 0;
}

// In the exact pass, sets the amplitude of each finite entry to c · scale(i).
template <class Real, class Scale>
void round_output(OracleCall<Real>& call, Scale scale) {
  if (!call.wants_errors()) return;
  const std::span<const Real> out = call.out[0];
  call.amplitude().resize(out.size());
  Real* amplitudes = call.amplitude().data();
  const double unit = call.arithmetic.unit;
  for (std::size_t i = 0; i < out.size(); ++i) amplitudes[i] = finite_amplitude<Real>(out[i], unit * scale(i));
}

// A library function rounds its argument once, which sensitivity(x, f(x)) = x f′(x) carries over, and its result twice.
template <class Real, class Sensitivity>
void round_as_library(OracleCall<Real>& call, Sensitivity sensitivity) {
  round_output(call, [&](std::size_t i) {
    const Real carried = std::fabs(sensitivity(call.in[0][i], call.out[0][i]));
    return 2 * std::fabs(call.out[0][i]) + (carried < kInfinity ? carried : 0);
  });
}

template <class Real, class Function, class Sensitivity>
void map_and_round(OracleCall<Real>& call, Function function, Sensitivity sensitivity) {
  fill_output(call, [&](std::size_t i) { return function(call.in[0][i]); });
  round_as_library(call, sensitivity);
}

enum class Flat : std::uint8_t { nowhere, below_zero, on_both_sides };

// A function whose slope falls exponentially is far from linear in an error over the first of these. The largest error
// of 16 samples is about a third of the largest that a kernel may have, so the rest counts the second many times.
inline constexpr double kLargestLinearError = 1;
inline constexpr double kFactorOfFarError = 3;

// Comes after a sample is filled. Without it, the samples of e^(−40 ± 15) would not show that it may be near 1.
template <class Real, class Function>
void reach_from_flat_part(OracleCall<Real>& call, Flat flat, Function function) {
  if (call.pass != Pass::sample || call.arithmetic.is_lower_bound) return;
  for (std::size_t i = 0; i < call.out[0].size(); ++i) {
    const Real exact = call.exact_in[0][i];
    const Real change = call.in[0][i] - exact;
    // Were all terms of a softmax to grow, its weights would not change.
    const Real error = flat == Flat::on_both_sides ? std::fabs(change) : exact < 0 ? change : 0;
    if (!(error > kLargestLinearError)) continue;
    const Real left = std::fabs(exact) - kLargestLinearError - kFactorOfFarError * (error - kLargestLinearError);
    if (left <= 0 && flat == Flat::below_zero && call.arithmetic.tf32) {
      call.out[0][i] = kNaN;  // any of many such terms may take all the weight, which a few samples cannot show
    } else if (exact * call.in[0][i] > 0) {
      call.out[0][i] = function(std::copysign(std::max<Real>(left, 0), exact));
    }
  }
}

template <Flat kFlat = Flat::nowhere, class Function, class Sensitivity>
Op::Oracle library_map(Function /*function*/, Sensitivity /*sensitivity*/) {
  return oracle_of([](auto& call) {
    map_and_round(call, Function(), Sensitivity());
    if constexpr (kFlat != Flat::nowhere) reach_from_flat_part(call, kFlat, Function());
  });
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
  call.stored_in = dtype;
  const Real unit = unit_roundoff(dtype);
  const Real largest = may_overflow && outcome == RangeOutcome::any ? largest_finite(dtype) : kInfinity;
  const bool flushes = may_flush && outcome == RangeOutcome::any;
  const Real tiny = outcome == RangeOutcome::kept
                        ? 0
                        : least_normal(dtype) * (flushes ? 1 : unit);  // the largest error of an underflow
  call.amplitude().resize(call.out[0].size());
  const Real least_underflow = flushes ? 0 : tiny;
  std::ranges::transform(call.out[0], call.amplitude().begin(), [=](Real entry) -> Real {
    const Real size = std::fabs(entry);
    const Real underflow = size < tiny ? size : least_underflow;
    const Real error = unit * size < underflow ? underflow : unit * size;
    const Real amplitude = size > largest ? Real(kNaN) : error / 2;
    return size < kInfinity ? amplitude : 0;
  });
  // All that vanish err toward zero, so in a sum their errors add up.
  const auto vanishes = [=](Real entry) { return entry != 0 && std::fabs(entry) < tiny; };
  if (call.arithmetic.is_lower_bound || std::ranges::none_of(call.out[0], vanishes)) return;
  call.bias->resize(call.out[0].size());
  std::ranges::transform(call.out[0], call.bias->begin(), [&](Real entry) { return vanishes(entry) ? entry / 4 : 0; });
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
  const BroadcastRuns runs(call.signature, call.shapes[0]);
  for (std::size_t run = 0; run < runs.starts[0].size(); ++run) {
    Real* to = call.out[0].data() + run * runs.length;
    const auto start = [&](std::size_t input) { return call.in[input].data() + runs.starts[input][run]; };
    const auto select = [&, condition = start(0), x = start(1), y = start(2)](Index of_condition, Index of_x,
                                                                              Index of_y) {
      for (Index i = 0, length = runs.length; i < length; ++i) {
        const Real flag = condition[i * of_condition];
        const Real first = x[i * of_x];
        const Real second = y[i * of_y];
        to[i] = std::isnan(flag) ? flag : flag != 0 ? first : second;
      }
    };
    // With fixed steps, a mask's loop vectorises.
    if (runs.steps[0] == 1 && runs.steps[1] == 1 && runs.steps[2] == 0) {
      select(1, 1, 0);
    } else if (runs.steps[0] == 1 && runs.steps[1] == 0 && runs.steps[2] == 1) {
      select(1, 0, 1);
    } else {
      select(runs.steps[0], runs.steps[1], runs.steps[2]);
    }
  }
}

// Takes the noise from the entries that `dtype` holds as they are.
template <class Real>
void keep_representable(OracleCall<Real>& call, DType dtype) {
  std::vector<Real>& amplitude = call.amplitude();
  if (call.pass != Pass::exact) return;
  const std::vector<double> values(call.out[0].begin(), call.out[0].end());
  const std::vector<double> rounded = Tensor::from_values(dtype, call.shapes[0], values).values();
  for (std::size_t i = 0; i < amplitude.size(); ++i) amplitude[i] = rounded[i] == call.out[0][i] ? 0 : amplitude[i];
  if (std::ranges::all_of(amplitude, [](Real entry) { return entry == 0; })) amplitude = {};
}

// The larger one; NaN if either is.
template <class Real>
Real larger(Real a, Real b) {
  return (a > b) | static_cast<int>(std::isnan(a)) ? a : b;
}

}  // namespace opvet
