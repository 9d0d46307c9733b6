#include "oracle/known_errors.hpp"

#include <cmath>
#include <utility>

#include "base/vector_code.hpp"
#include "oracle/oracle_rules.hpp"

namespace opvet {
namespace {

// Errors that add up are about normal. The rms of 16 such samples is below this share of σ for one entry in 1,000. It
// is then the samples that are off: an entry that passes here is within half of what the model means to allow.
constexpr double kLeastRmsOfSummedErrors = 0.5;

// Replaces each entry by change(entry, the other's). Each of the others stands for one run of entries.
template <class Change>
void change_each(Tensor& tensor, const Tensor& other, Change change) {
  in_vector_code([entries = tensor.entries<double>(), others = other.entries<double>(), change] {
    if (entries.size() == others.size()) {
      for (std::size_t i = 0; i < entries.size(); ++i) entries[i] = change(entries[i], others[i]);
      return;
    }
    for (std::size_t run = 0; run < others.size(); ++run) {
      const double same = others[run];
      const std::size_t length = entries.size() / others.size();
      for (double& entry : entries.subspan(run * length, length)) entry = change(entry, same);
    }
  });
}

template <class Change>
void change_each(Tensor& tensor, Change change) {
  in_vector_code([entries = tensor.entries<double>(), change] {
    for (double& entry : entries) entry = change(entry);
  });
}

template <class Map>
Tensor mapped(const Tensor& tensor, Map map) {
  Tensor result = unwritten_doubles(tensor.shape());
  in_vector_code([from = tensor.entries<double>(), to = result.entries<double>().data(), map] {
    for (std::size_t i = 0; i < from.size(); ++i) to[i] = map(from[i]);
  });
  return result;
}

inline double finite_size(double value) { return std::fabs(value) < kInfinity ? std::fabs(value) : 0; }
inline double infinite_if_undecided(double deviation) { return std::isnan(deviation) ? kInfinity : deviation; }

// Replaces each entry of `largest`, the amplitude of its largest known rounding, by its least deviation.
void settle_deviations(std::span<double> largest, const double* variances, const double* values, double largest_share,
                       double relative_variance) {
  const auto settle = [=](auto variance_at) {
    in_vector_code([=] {
      for (std::size_t i = 0; i < largest.size(); ++i) {
        const double size = finite_size(values[i]);
        const double of_one = kLeastRmsOfNoise * std::max(largest[i], largest_share * size);
        const double of_all = kLeastRmsOfSummedErrors *
                              std::sqrt(variance_at(i) + largest[i] * largest[i] + relative_variance * size * size);
        largest[i] = infinite_if_undecided(of_one > of_all ? of_one : of_all);
      }
    });
  };
  if (variances == nullptr) return settle([](std::size_t) { return 0.0; });
  settle([=](std::size_t i) { return variances[i]; });
}

}  // namespace

void KnownErrors::add_rounding(std::vector<double> amplitudes) {
  if (amplitudes.empty()) return;
  if (amplitudes_) add_variance(squares_of(amplitudes_));
  const auto kept = std::make_shared<std::vector<double>>(std::move(amplitudes));
  amplitudes_ = {{DType::float64, {std::ssize(*kept)}}, {kept, reinterpret_cast<std::byte*>(kept->data())}};
}

void KnownErrors::add_relative_rounding(double share) {
  largest_share_ = std::max(largest_share_, share);
  relative_variance_ += share * share;
}

void KnownErrors::add_variance(Tensor variances) {
  if (variances_) return change_each(variances_, variances, std::plus());
  variances_ = std::move(variances);
}

void KnownErrors::take_relative_errors_of(KnownErrors& factor) {
  relative_variance_ += std::exchange(factor.relative_variance_, 0);
  factor.largest_share_ = 0;
}

Tensor KnownErrors::take_variance(const Tensor& values) {
  KnownErrors taken = std::exchange(*this, {});
  Tensor& sum = taken.variances_;
  if (taken.amplitudes_ && sum) {
    change_each(sum, taken.amplitudes_, [](double more, double amplitude) { return more + amplitude * amplitude; });
  } else if (taken.amplitudes_) {
    change_each(sum = taken.amplitudes_, [](double amplitude) { return amplitude * amplitude; });
  }
  const auto of_value = [share = taken.relative_variance_](double value) {
    return share * finite_size(value) * finite_size(value);
  };
  if (taken.relative_variance_ > 0 && sum) {
    change_each(sum, values, [=](double more, double value) { return more + of_value(value); });
  } else if (taken.relative_variance_ > 0) {
    sum = mapped(values, of_value);
  }
  return sum ? sum.reshaped(values.shape()) : sum;
}

Tensor KnownErrors::take_least_deviation(const Tensor& values) {
  const KnownErrors taken = std::exchange(*this, {});
  Tensor least =
      taken.amplitudes_ ? taken.amplitudes_.reshaped(values.shape()) : Tensor(DType::float64, values.shape());
  settle_deviations(least.entries<double>(), taken.variances_ ? taken.variances_.entries<double>().data() : nullptr,
                    values.entries<double>().data(), taken.largest_share_, taken.relative_variance_);
  return least;
}

Tensor unwritten_doubles(const Shape& shape) {
  // NOLINTNEXTLINE(*-avoid-c-arrays)
  const auto entries = std::make_shared_for_overwrite<double[]>(std::max<Index>(count_of(shape), 1));
  return {{DType::float64, shape}, {entries, reinterpret_cast<std::byte*>(entries.get())}};
}

Tensor squares_of(const Tensor& values) {
  return mapped(values, [](double value) { return value * value; });
}

void drop_signs(Tensor& values) {
  change_each(values, [](double value) { return std::fabs(value); });
}

bool spreads_in_runs(const Shape& shape, const Shape& whole) {
  auto own = shape.rbegin();
  while (own != shape.rend() && *own == 1) ++own;
  const auto outer = whole.rbegin() + (own - shape.rbegin());
  return own == shape.rend() ||
         (std::equal(own, shape.rend(), outer) && count_of({outer, whole.rend()}) == count_of(shape));
}

void multiply_by_squares(Tensor& variances, const Tensor& factors) {
  change_each(variances, factors, [](double variance, double factor) { return variance * (factor * factor); });
}

void divide_by_squares(Tensor& variances, const Tensor& divisors) {
  change_each(variances, divisors,
              [](double variance, double divisor) { return variance * (1 / (divisor * divisor)); });
}

}  // namespace opvet
