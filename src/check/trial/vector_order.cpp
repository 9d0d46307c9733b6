#include "check/trial/vector_order.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "graph/op.hpp"

namespace opvet {
namespace {

// An entry whose miss is this share of its result's norm is about as good as one that matches.
constexpr double kMissOfMatch = 1e-6;

// The row for each column of a square matrix, so that those entries have the largest sum. This is the Hungarian method.
std::vector<Index> best_assignment(std::span<const double> gains, Index size) {
  const Index none = size;
  std::vector<Index> rows(size + 1, none);
  std::vector<double> of_row(size);
  std::vector<double> of_column(size + 1);
  for (Index added = 0; added < size; ++added) {
    std::vector<double> slack(size, kInfinity);
    std::vector<Index> previous(size, none);
    std::vector<bool> is_reached(size + 1);
    Index column = none;
    for (rows[none] = added; rows[column] != none;) {
      is_reached[column] = true;
      const Index row = rows[column];
      Index next = none;
      for (Index other = 0; other < size; ++other) {
        if (is_reached[other]) continue;
        const double cost = -gains[row * size + other] - of_row[row] - of_column[other];
        if (cost < slack[other]) std::tie(slack[other], previous[other]) = std::pair(cost, column);
        if (next == none || slack[other] < slack[next]) next = other;
      }
      const double step = slack[next];
      for (Index other = 0; other <= size; ++other) {
        if (is_reached[other]) {
          of_row[rows[other]] += step;
          of_column[other] -= step;
        } else {
          slack[other] -= step;
        }
      }
      column = next;
    }
    for (; column != none; column = previous[column]) rows[column] = rows[previous[column]];
  }
  rows.pop_back();
  return rows;
}

class OrderFit {
 public:
  OrderFit(FreeValues& fit, const Tensor& identities)
      : fit_(fit), shape_(identities.shape()), size_(shape_.back()), gains_(identities.count()), angles_(gains_) {
    // What a vector adds to the agreement in some place is an even part, plus one wave of its angle.
    const auto slopes_at = [&](double angle) {
      return fit.slopes_of_agreement({identities, Tensor::filled(DType::float64, shape_of_angles(), angle)}).values();
    };
    const std::vector<double> ahead = slopes_at(0);
    const std::vector<double> across = slopes_at(std::numbers::pi / 2);
    const std::vector<double> back = slopes_at(std::numbers::pi);
    for (std::size_t i = 0; i < gains_.size(); ++i) {
      const double even = (ahead[i] + back[i]) / 2;
      const double gain = even + std::hypot(ahead[i] - even, across[i] - even);
      if (!std::isfinite(gain)) continue;
      gains_[i] = gain;
      angles_[i] = std::atan2(across[i] - even, ahead[i] - even);
    }
  }

  // The slopes give the order where the results are the values and vectors themselves. Else swaps go on from there.
  Tensor nearest() {
    Order own(gains_.size() / size_);
    Order guess;
    for (Index place = 0; place < std::ssize(own); ++place) own[place] = place % size_;
    for (std::size_t at = 0; at < gains_.size(); at += size_ * size_)
      std::ranges::copy(best_assignment(std::span(gains_).subspan(at, size_ * size_), size_),
                        std::back_inserter(guess));
    take_if_nearer(own);
    take_if_nearer(guess);
    while (sweep()) {
    }
    return values_for(best_)[0];
  }

 private:
  using Order = std::vector<Index>;  // the vector in each place of each matrix

  Shape shape_of_angles() const { return {shape_.begin(), shape_.end() - 1}; }

  Tensors values_for(const Order& order) const {
    Tensors values{Tensor(DType::float64, shape_), Tensor(DType::float64, shape_of_angles())};
    for (Index place = 0; place < std::ssize(order); ++place) {
      const Index vector = place - place % size_ + order[place];
      values[0].entries<double>()[vector * size_ + place % size_] = 1;
      values[1].entries<double>()[vector] = angles_[vector * size_ + place % size_];
    }
    return values;
  }

  // By logarithms, a swap that makes one entry match is worth any miss of the entry that it moves away.
  bool take_if_nearer(const Order& order) {
    const std::vector<double> misses = fit_.misses(values_for(order));
    const auto add = [](double sum, double miss) { return sum + std::log(std::hypot(miss, kMissOfMatch)); };
    const double distance = std::accumulate(misses.begin(), misses.end(), 0.0, add);
    if (!best_.empty() && distance >= nearest_) return false;
    best_ = order;
    nearest_ = distance;
    is_near_ = fit_.is_near(norm_of(misses));
    return true;
  }

  bool sweep() {
    bool has_swapped = false;
    for (Index place = 0; place < std::ssize(best_); ++place) {
      for (Index other = place + 1; other % size_ != 0; ++other) {
        if (is_near_ || fit_.calls_left() <= 0) return false;
        Order tried = best_;
        std::swap(tried[place], tried[other]);
        has_swapped |= take_if_nearer(tried);
      }
    }
    return has_swapped;
  }

  FreeValues& fit_;
  Shape shape_;
  Index size_;
  std::vector<double> gains_;   // by matrix, vector and place
  std::vector<double> angles_;  // at which each gain is reached
  Order best_;
  double nearest_ = 0;
  bool is_near_ = false;
};

}  // namespace

Tensor nearest_orders(FreeValues& fit, const Tensor& identities) { return OrderFit(fit, identities).nearest(); }

}  // namespace opvet
