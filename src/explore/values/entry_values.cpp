#include "explore/values/entry_values.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "tensor/convert.hpp"

namespace opvet::explorer {
namespace {

double power_of_two(Index exponent) { return std::ldexp(1.0, static_cast<int>(exponent)); }

// Large enough for exp to overflow and for E[x²] − E[x]² to cancel, and small enough to leave the values some digits.
double large_offset(DType dtype) {
  return dtype == DType::float64 ? 1e7 : dtype == DType::float32 ? 3000 : dtype == DType::float16 ? 1000 : 200;
}

// Just past where exp overflows in the type that kernels compute in.
double past_exp_range(DType dtype) { return dtype == DType::float64 ? 800 : 110; }

// Values that are scaled up to a contract's min_abs reach this many times as high, so that most of them stay apart.
constexpr double kSpanOverMinAbs = 64;

double largest_magnitude(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::isfinite(value) ? std::max(largest, std::fabs(value)) : largest;
  return largest;
}

class EntryPainter {
 public:
  EntryPainter(std::span<double> values, const InputTraits& traits, const TensorType& type, Random random)
      : values_(values),
        traits_(traits),
        dtype_(type.dtype),
        shape_(type.shape),
        row_(type.shape.empty() ? 1 : type.shape.back()),
        random_(random) {}

  void paint(Profile profile) {
    const Index top = std::ilogb(largest_finite(dtype_));
    switch (profile) {
      case Profile::positive:
        return uniform(0.5, 1.5);
      case Profile::negative:
        return uniform(-1.5, -0.5);
      case Profile::rising:
        return rise();
      case Profile::wide:
        return uniform(-20, 20);
      case Profile::far:
        return uniform(-past_exp_range(dtype_), past_exp_range(dtype_));
      case Profile::offset_up:
        return uniform(large_offset(dtype_) - 2, large_offset(dtype_) + 2);
      case Profile::offset_down:
        return uniform(-large_offset(dtype_) - 2, -large_offset(dtype_) + 2);
      case Profile::spikes:
        return plant_few(past_exp_range(dtype_));
      case Profile::mixed_scales:
        return mix_scales(std::min<Index>(top / 2, 24));
      case Profile::uneven_slices:
        return scale_slices(std::min<Index>(top / 2 - 1, 16));
      case Profile::small:
        return scale(power_of_two(-random_.integer(7, dtype_ == DType::float16 ? 9 : 20)));
      case Profile::tiny:
        return scale(power_of_two(-top * 5 / 8 - 2));
      case Profile::subnormal:
        return scale(4 * least_normal(dtype_));
      case Profile::huge:
        return scale(power_of_two(top / 2 + 3));
      case Profile::near_limit:
        return uniform(0.3 * largest_finite(dtype_), 0.9 * largest_finite(dtype_));
      case Profile::near_lowest:
        return uniform(-0.9 * largest_finite(dtype_), -0.3 * largest_finite(dtype_));
      case Profile::sorted:
        std::ranges::sort(values_);
        return;
      case Profile::skewed:
        return skew();
      case Profile::empty_segments:
        return empty_segments();
      case Profile::at_max_abs:
        return scale_largest_to(traits_.limits.max_abs);
      case Profile::at_min_abs:
        return scale_largest_to(kSpanOverMinAbs * traits_.limits.min_abs);
      case Profile::range_ends:
        return plant({traits_.needs.fill.first, traits_.needs.fill.second}, random_.bits() % 2 == 0 ? 1 : 0.3);
      case Profile::at_number:
        return surround(traits_.number.value_or(0));
      case Profile::near_number:
        uniform(0.9, 1.1);
        return scale(traits_.number.value_or(1) * (random_.bits() % 2 == 0 ? 1 : -1));
      case Profile::zeros:
        return plant_zeros();
      case Profile::all_zero:
        return fill_with([] { return 0.0; });
      case Profile::ties:
        return fill_with([&] { return static_cast<double>(random_.integer(-4, 4)) / 2; });
      case Profile::constant:
        return fill_with([first = values_[0]] { return first; });
      case Profile::edges:
        return plant(edges(), 0.5);
      case Profile::only_edges:
        return plant(edges(), 1);
      case Profile::near_edges:
        return approach_edges();
      case Profile::outside:
        return plant({traits_.domain.low - 1}, 0.3);
      case Profile::nan:
        return plant_few(kNaN);
      case Profile::infinity:
        return plant_few(kInfinity);
      case Profile::minus_infinity:
        return plant({-kInfinity}, 0.25);
      case Profile::masked:
        return mask_lines();
      default:
        if (!traits_.sample && !traits_.needs.landmarks.empty()) plant(traits_.needs.landmarks, 0.1);
    }
  }

  // Mirrors what lies below the domain, or over one that has only a ceiling, and cuts off what is still outside.
  void keep_in_domain() {
    const double limit = largest_finite(dtype_);
    for (double& value : values_) {
      if (!std::isfinite(value)) continue;
      if (value < traits_.domain.low || (value > traits_.domain.high && traits_.domain.low == -kInfinity))
        value = -value;
      value = std::clamp(value, std::max(traits_.domain.low, -limit), std::min(traits_.domain.high, limit));
    }
  }

 private:
  template <class Source>
  void fill_with(Source source) {
    std::ranges::generate(values_, source);
  }
  void uniform(double low, double high) {
    fill_with([&] { return low + (high - low) * random_.uniform(); });
  }
  void scale(double factor) {
    for (double& value : values_) value *= factor;
  }
  void scale_largest_to(double size) {
    const double largest = largest_magnitude(values_);
    for (double& value : values_) value = largest > 0 ? value / largest * size : value;
  }

  // One index takes most entries, and a second most of the rest, as the busiest experts and tokens do.
  void skew() {
    const std::array<double, 2> favourites{any_entry(), any_entry()};
    for (double& value : values_) {
      const double draw = random_.uniform();
      value = draw < 0.8 ? favourites[0] : draw < 0.95 ? favourites[1] : value;
    }
  }

  // About half of the segments become empty, among them at times the first and the last.
  void empty_segments() {
    for (Index start = 0; start < std::ssize(values_) && row_ > 2; start += row_) {
      const std::span row = values_.subspan(start, row_);
      const Index sure = random_.integer(1, row_ - 2);
      for (Index i = 1; i + 1 < row_; ++i) {
        if (i == sure || random_.bits() % 2 == 0) row[i] = row[i - 1];
      }
      if (random_.bits() % 3 == 0) row[row_ - 2] = row[row_ - 1];
    }
  }

  void mix_scales(Index most) {
    for (double& value : values_) {
      value = random_.away_from_zero();
      value *= power_of_two(random_.integer(-most, most));
    }
  }
  void scale_slices(Index most) {
    const Index slice = traits_.needs.is_matrix ? row_ * shape_.end()[-2] : row_;
    for (Index start = 0; start < std::ssize(values_); start += slice) {
      const double factor = power_of_two(random_.integer(-most, most));
      for (double& value : values_.subspan(start, slice)) value *= factor;
    }
  }

  // The last entry along any axis is clearly the largest, so a maximum that skips a tail shows, and a running maximum
  // changes in every block.
  void rise() {
    for (Index entry = 0; entry < std::ssize(values_); ++entry) {
      double value = random_.uniform() / 4 - 2;
      for (Index axis = std::ssize(shape_) - 1, rest = entry; axis >= 0; rest /= shape_[axis--]) {
        const Index place = rest % shape_[axis];
        if (place > 0) value += place + 1 == shape_[axis] ? 3 : 2.0 * place / shape_[axis];
      }
      values_[entry] = value;
    }
  }

  double& any_entry() { return values_[random_.integer(0, std::ssize(values_) - 1)]; }
  double any_of(const std::vector<double>& marks) { return marks[random_.integer(0, std::ssize(marks) - 1)]; }

  // In a share of the entries, and at least one.
  void plant(const std::vector<double>& marks, double share) {
    any_entry() = any_of(marks);
    for (double& value : values_) value = random_.uniform() < share ? any_of(marks) : value;
  }

  // Once in each of a few rows, since one may hide another. Loops treat their first and last entries apart.
  void plant_few(double mark) {
    const Index rows = std::ssize(values_) / row_;
    const Index first = random_.integer(0, 2);
    for (Index count = 0; count < std::clamp<Index>(rows - 1, 1, 9); ++count) {
      const std::span row = values_.subspan((rows - 1 - count) * row_, row_);
      const Index kind = (first + count) % 3;
      row[kind == 0 ? row_ - 1 : kind == 1 ? 0 : random_.integer(0, row_ - 1)] = mark;
    }
  }

  // A threshold may be meant with either sign, and a kernel may be wrong on it or on one side of it.
  void surround(double number) {
    uniform(-2 * number, 2 * number);
    plant({number, -number}, 0.25);
  }

  void plant_zeros() {
    plant({0.0, 0.0, -0.0}, 0.3);
    const Index rows = std::ssize(values_) / row_;
    if (rows > 2) std::ranges::fill(values_.subspan(random_.integer(0, rows - 1) * row_, row_), 0);
  }

  // As padding and causal masks do: the start or the end of each line along the longest axis, and at times all of it.
  void mask_lines() {
    const auto longest = std::max_element(shape_.rbegin(), shape_.rend());
    const Index size = shape_.empty() ? 1 : *longest;
    const Index stride = count_of(Shape(shape_.rbegin(), longest));
    for (Index line = 0; line < std::ssize(values_) / size; ++line) {
      const Index kind = line == 0 ? 2 : random_.integer(0, 4);
      const Index length = kind == 0 ? size : kind == 2 ? size - size / 8 - 1 : random_.integer(size / 2, size - 1);
      const Index start = line / stride * stride * size + line % stride + (kind == 1 ? size - length : 0) * stride;
      for (Index i = 0; i < length; ++i) values_[start + i * stride] = -kInfinity;
    }
  }

  std::vector<double> edges() const {
    std::vector<double> marks = traits_.needs.landmarks;
    for (const double edge : {traits_.domain.low, traits_.domain.high}) {
      if (std::isfinite(edge)) marks.push_back(edge);
    }
    return marks;
  }

  void approach_edges() {
    const Interval domain = traits_.domain;
    const Index digits = -std::ilogb(unit_roundoff(dtype_));
    for (double& value : values_) {
      const bool from_below = !std::isfinite(domain.low) || (std::isfinite(domain.high) && random_.bits() % 2 == 0);
      const double edge = from_below ? domain.high : domain.low;
      // Floats lie closer around zero.
      const Index most = edge == 0 ? (dtype_ == DType::float16 ? 14 : 60) : digits;
      const double unit = power_of_two(-random_.integer(3, most));
      const double distance = unit * (1 + random_.uniform());
      value = from_below ? edge - distance : edge + distance;
    }
  }

  std::span<double> values_;
  const InputTraits& traits_;
  DType dtype_;
  const Shape& shape_;
  Index row_;
  Random random_;
};

}  // namespace

void vary_entries(std::span<double> values, Profile profile, const InputTraits& traits, const TensorType& type,
                  Random random) {
  EntryPainter painter(values, traits, type, random);
  painter.paint(profile);
  if (is_float(type.dtype) && profile != Profile::plain && profile != Profile::outside) painter.keep_in_domain();
}

std::vector<Index> fully_masked_rows(std::span<const double> values, const Shape& shape) {
  const Index row = shape.empty() ? 1 : shape.back();
  std::vector<Index> ends;
  for (Index start = 0; start < std::ssize(values); start += row) {
    if (std::ranges::count(values.subspan(start, row), -kInfinity) == row) ends.push_back(start + row - 1);
  }
  return ends;
}

void fit_to_limits(std::span<double> values, const ValueLimits& limits, DType dtype, double stand_in) {
  if (limits == ValueLimits() || is_integral(dtype)) return;
  const double largest = largest_magnitude(values);
  double factor = 1;
  if (largest > limits.max_abs) {
    factor = power_of_two(std::ilogb(limits.max_abs / largest));
  } else if (largest > 0 && largest < limits.min_abs) {
    factor =
        power_of_two(std::ilogb(std::min(kSpanOverMinAbs * limits.min_abs, limits.max_abs)) - std::ilogb(largest) - 1);
  }
  // Rounding to the dtype must not take a value outside.
  const double least = round_up_to(dtype, limits.min_abs);
  const double most = std::max(least, -round_up_to(dtype, -limits.max_abs));
  for (double& value : values) {
    if (std::isfinite(value)) {
      value *= factor;
    } else if (limits.finite) {
      value = stand_in;
    }
    if (value != 0 && std::isfinite(value)) value = std::copysign(std::clamp(std::fabs(value), least, most), value);
  }
}

}  // namespace opvet::explorer
