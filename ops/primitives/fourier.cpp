// The discrete Fourier transform, of complex numbers as pairs of reals.
#include <bit>
#include <numbers>

#include "support/complex_pairs.hpp"
#include "support/describe.hpp"
#include "support/oracles.hpp"

namespace opvet {
namespace {

// The unscaled forward transform of one length. One that is no power of two becomes a convolution, by Bluestein's
// method.
template <class Real>
class FourierPlan {
 public:
  using Line = std::vector<std::complex<Real>>;

  explicit FourierPlan(std::size_t length) : size_(std::has_single_bit(length) ? length : std::bit_ceil(2 * length)) {
    for (std::size_t k = 0; k < size_ / 2; ++k) twiddles_.push_back(turn(k, size_));
    if (size_ == length) return;
    filter_.resize(size_);
    for (std::size_t k = 0; k < length; ++k) {
      chirp_.push_back(turn(k * k % (2 * length), 2 * length));
      filter_[k] = filter_[(size_ - k) % size_] = std::conj(chirp_[k]) / static_cast<Real>(size_);
    }
    transform_by_halving(filter_);
  }

  void transform(Line& line) const {
    if (chirp_.empty()) return transform_by_halving(line);
    std::ranges::transform(line, chirp_, line.begin(), std::multiplies());
    line.resize(size_);
    transform_by_halving(line);
    std::ranges::transform(line, filter_, line.begin(), [](auto x, auto y) { return std::conj(x * y); });
    transform_by_halving(line);
    line.resize(chirp_.size());
    std::ranges::transform(line, chirp_, line.begin(), [](auto x, auto y) { return std::conj(x) * y; });
  }

 private:
  static std::complex<Real> turn(std::size_t steps, std::size_t of) {
    return std::polar<Real>(1, -2 * std::numbers::pi_v<Real> * static_cast<Real>(steps) / static_cast<Real>(of));
  }

  void transform_by_halving(Line& line) const {
    for (std::size_t place = 1, reversed = 0; place < size_; ++place) {
      std::size_t bit = size_ / 2;
      for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
      reversed |= bit;
      if (place < reversed) std::swap(line[place], line[reversed]);
    }
    for (std::size_t half = 1; half < size_; half *= 2) {
      for (std::size_t start = 0; start < size_; start += 2 * half) {
        for (std::size_t k = 0; k < half; ++k) {
          const std::complex<Real> odd = line[start + half + k] * twiddles_[k * (size_ / 2 / half)];
          line[start + half + k] = line[start + k] - odd;
          line[start + k] += odd;
        }
      }
    }
  }

  std::size_t size_;
  Line twiddles_;
  Line chirp_;
  Line filter_;
};

// The inverse is the forward transform with the two parts swapped.
template <class Real>
void transform_along(std::span<Real> parts, const Shape& shape, Index axis, bool is_inverse) {
  const AroundAxis around(shape, axis);
  const FourierPlan<Real> plan(around.length);
  const int real = is_inverse ? 1 : 0;
  typename FourierPlan<Real>::Line line(around.length);
  for (Index number = 0; number < around.lines(); ++number) {
    const auto pair = [&](Index k) { return parts.subspan(2 * around.offset(number, k), 2); };
    for (Index k = 0; k < around.length; ++k) line[k] = {pair(k)[real], pair(k)[1 - real]};
    plan.transform(line);
    for (Index k = 0; k < around.length; ++k) {
      pair(k)[real] = line[k].real();
      pair(k)[1 - real] = line[k].imag();
    }
  }
}

// Each of the log₂ n stages of a fast transform rounds at the scale of all its entries. Bluestein's method takes three
// transforms of a greater length, and errs about so many times as much.
constexpr double kRoundingsOfStage = 2;
// The errors of a pure tone or an offset do not spread evenly. A few other entries get about this share of a rounding
// of the peak.
constexpr double kShareOfPeak = 0.5;

// In roundings. Nothing where an entry is not finite, since each method spreads that in its own way.
template <class Real>
std::optional<Real> error_of_transform(std::span<const Real> parts) {
  Real squares = 0;
  Real peak = 0;
  for (const Real part : parts) {
    if (!std::isfinite(part)) return std::nullopt;
    peak = std::max(peak, std::fabs(part));
  }
  for (const Real part : parts) squares += peak == 0 ? 0 : (part / peak) * (part / peak);
  const auto count = static_cast<Real>(parts.size());
  return peak * (kRoundingsOfStage * std::sqrt(std::log2(count) * squares / count) + kShareOfPeak);
}

// The axes that are transformed, and that of the parts.
Index first_own_axis(const Signature& s) { return s.rank(0) - 1 - s.attrs.integer("rank"); }

template <class Real>
void fourier_oracle(OracleCall<Real>& call) {
  const std::span<Real> out = call.out[0];
  if (out.empty()) return;
  std::ranges::copy(call.in[0], out.begin());
  const Shape shape(call.shape(0).begin(), call.shape(0).end() - 1);
  const Index first = first_own_axis(call.signature);
  for (Index axis = first; axis < std::ssize(shape); ++axis)
    transform_along(out, shape, axis, call.attrs().flag("inverse"));
  const std::size_t size = 2 * count_of({shape.begin() + first, shape.end()});
  std::vector<Real> errors;
  for (std::size_t start = 0; start < out.size(); start += size) {
    const std::optional<Real> error = error_of_transform<Real>(out.subspan(start, size));
    if (!error) std::ranges::fill(out.subspan(start, size), kNaN);
    errors.push_back(error.value_or(0));
  }
  const Real roundings_of_entry = std::sqrt(std::log2(static_cast<Real>(size)));
  round_output(call, [&](std::size_t i) { return errors[i / size] + roundings_of_entry * std::fabs(out[i]); });
}

const RegisterOp kFourier(Op{
    .name = "prim.fft",
    .summary = "the unscaled Fourier transform over the `rank` axes before the last, which has the real and the "
               "imaginary part",
    .example = R"({"inputs": {"z": [3, 4, 5, 2]}, "attrs": {"rank": 2}})",
    .inputs = {{"z"}},
    .attrs = {integer_attr("rank", 1), flag_attr("inverse")},
    .shapes =
        [](const Signature& s) {
          if (s.attrs.integer("rank") < 1 || first_own_axis(s) < 0)
            reject("/attrs/rank", "takes a rank from 1 to one less than that of z");
          return shape_of_pairs(s);
        },
    .oracle = oracle_of([](auto& call) { fourier_oracle(call); }),
    .rule = [](const Backward& b) -> Vars {
      return {emit("prim.fft", b.d_out, {{"rank", b.attrs.integer("rank")}, {"inverse", !b.attrs.flag("inverse")}})};
    },
    .parallel_axes = [](const Signature& s, std::size_t /*input*/) { return leading_axes(first_own_axis(s)); },
});

}  // namespace
}  // namespace opvet
