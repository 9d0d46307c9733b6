#include "check/trial/signed_sum.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "check/trial/free_values.hpp"

namespace opvet {
namespace {

// A term that keeps less than this share of the longest one's length, beside those before it, adds no direction.
constexpr double kLeastShareOfDirection = 1e-6;
// In float32 a direction tells about 13 bits. With so few signs for each, a wrong sum matches none by chance.
constexpr std::size_t kMostSignsPerDirection = 8;
// Each sign that settles no direction doubles the search, and so many take about half a second.
constexpr std::size_t kMostUnsettledSigns = 20;

// Takes the part along a unit vector out of `entries`, and gives its size.
double take_out(const std::vector<double>& unit, std::vector<double>& entries) {
  const double along = std::inner_product(unit.begin(), unit.end(), entries.begin(), 0.0);
  for (std::size_t i = 0; i < entries.size(); ++i) entries[i] -= along * unit[i];
  return along;
}

// In a basis in which the terms are a triangle, each further sign settles one direction. So the search fixes the signs
// from the last to the first, and turns back where the settled directions already miss by more than the best sum.
class SignedSumSearch {
 public:
  SignedSumSearch(std::vector<std::vector<double>> terms, std::vector<double> target, double work)
      : order_(terms.size()), parts_(terms.size()), tried_(terms.size()), best_(tried_), work_left_(work) {
    std::iota(order_.begin(), order_.end(), 0);
    double least = 0;
    for (auto next = order_.begin(); next != order_.end(); ++next) {
      const auto length_of_term = [&](std::size_t term) { return norm_of(terms[term]); };
      std::iter_swap(next, std::ranges::max_element(next, order_.end(), {}, length_of_term));
      const double length = length_of_term(*next);
      least = std::max(least, kLeastShareOfDirection * length);
      if (length <= least) break;
      std::vector<double> unit = terms[*next];
      for (double& entry : unit) entry /= length;
      for (auto later = next; later != order_.end(); ++later) parts_[*later].push_back(take_out(unit, terms[*later]));
      left_.push_back(take_out(unit, target));
    }
    // A term without a say would only double the search.
    std::erase_if(order_, [&](std::size_t term) { return norm_of(parts_[term]) <= least; });
  }

  bool matches_by_chance() const {
    return order_.size() > std::max<std::size_t>(kMostSignsPerDirection * left_.size(), kMostSearchedSigns);
  }
  bool takes_too_long() const { return order_.size() > left_.size() + kMostUnsettledSigns; }

  std::optional<std::vector<bool>> run() {
    if (order_.empty() || matches_by_chance()) return std::nullopt;
    descend(order_.size(), 0);
    return best_;
  }

 private:
  void descend(std::size_t open, double squares) {
    if (open == 0) {
      best_ = tried_;
      nearest_ = squares;
      return;
    }
    const std::size_t level = open - 1;
    const std::vector<double>& term = parts_[order_[level]];
    const bool settles = level < left_.size();
    const double likelier = settles && left_[level] < 0 ? -1 : 1;
    for (const double sign : {likelier, -likelier}) {
      const double missed = squares + (settles ? std::pow(left_[level] - sign * term[level], 2) : 0);
      if (missed >= nearest_ || (work_left_ <= 0 && std::isfinite(nearest_))) return;
      work_left_ -= 2 * static_cast<double>(term.size());
      tried_[order_[level]] = sign < 0;
      for (std::size_t i = 0; i < term.size(); ++i) left_[i] -= sign * term[i];
      descend(level, missed);
      for (std::size_t i = 0; i < term.size(); ++i) left_[i] += sign * term[i];
    }
  }

  std::vector<std::size_t> order_;          // of the terms; those that add a direction come first
  std::vector<std::vector<double>> parts_;  // of each term, along the directions up to its own
  std::vector<double> left_;                // of the target, along each direction
  std::vector<bool> tried_;
  std::vector<bool> best_;
  double nearest_ = std::numeric_limits<double>::infinity();
  double work_left_;
};

}  // namespace

bool sum_tells_signs(std::vector<std::vector<double>> terms) {
  std::vector<double> zeros(terms.front().size());
  const SignedSumSearch search(std::move(terms), std::move(zeros), 0);
  return !search.matches_by_chance() && !search.takes_too_long();
}

std::optional<std::vector<bool>> nearest_signed_sum(std::vector<std::vector<double>> terms, std::vector<double> target,
                                                    double work) {
  return SignedSumSearch(std::move(terms), std::move(target), work).run();
}

}  // namespace opvet
