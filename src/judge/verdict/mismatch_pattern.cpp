#include "judge/verdict/mismatch_pattern.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

namespace opvet {
namespace {

// The number with the fewest digits in [low, high], or near the middle where that is all but a point.
std::string shortest_between(double low, double high) {
  constexpr int kMostDigits = 9;
  for (int digits = 1;; ++digits) {
    std::string text = fmt::format("{:.{}g}", std::midpoint(low, high), digits);
    const double value = std::strtod(text.c_str(), nullptr);
    if (digits == kMostDigits || (low <= value && value <= high)) return fmt::format("{}", value);
  }
}

}  // namespace

void MismatchPattern::Fit::require(double centre, double radius) {
  const bool explains = std::isfinite(centre) && std::isfinite(radius);
  low = explains ? std::max(low, centre - radius) : std::numeric_limits<double>::infinity();
  high = explains ? std::min(high, centre + radius) : -std::numeric_limits<double>::infinity();
}

void MismatchPattern::add(Index flat, const Mismatch& mismatch) {
  const Shape& index = mismatch.index;
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    Axis& seen = axes_[axis];
    if (count_ > 0 && seen.step != 1) seen.step = std::gcd(seen.step, index[axis] - seen.extent.least);
    seen.extent.include(index[axis]);
  }
  if (index.size() >= 2) diagonal_.include(index.back() - index[index.size() - 2]);
  flat_.include(flat);
  add_values(mismatch);
  ++count_;
}

void MismatchPattern::include(const MismatchPattern& other) {
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    Axis& seen = axes_[axis];
    const Axis& theirs = other.axes_[axis];
    const Index distance = count_ > 0 ? theirs.extent.least - seen.extent.least : 0;
    seen.step = std::gcd(std::gcd(seen.step, theirs.step), distance);
    seen.extent.include(theirs.extent);
  }
  flat_.include(other.flat_);
  diagonal_.include(other.diagonal_);
  count_ += other.count_;
  nans_ += other.nans_;
  infinities_ += other.infinities_;
  zeros_ += other.zeros_;
  factor_ = {std::max(factor_.low, other.factor_.low), std::min(factor_.high, other.factor_.high)};
  offset_ = {std::max(offset_.low, other.offset_.low), std::min(offset_.high, other.offset_.high)};
}

void MismatchPattern::add_values(const Mismatch& mismatch) {
  nans_ += std::isnan(mismatch.actual);
  infinities_ += std::isinf(mismatch.actual);
  zeros_ += mismatch.actual == 0;
  if (factor_.holds()) {
    // A factor scales the rounding error too.
    const double factor = mismatch.actual / mismatch.expected;
    factor_.require(factor, mismatch.allowed / std::fabs(mismatch.expected) * std::max(1.0, std::fabs(factor)));
  }
  if (offset_.holds()) offset_.require(mismatch.actual - mismatch.expected, mismatch.allowed);
}

// n scattered mismatches fit within some range of this share of the tensor with a chance of about n·shareⁿ⁻¹.
bool MismatchPattern::is_unlikely(double share) const {
  constexpr double kChanceOfFalsePattern = 0.02;  // one scattered failure in 50 gets a pattern that means nothing
  return count_ * std::pow(share, count_ - 1) < kChanceOfFalsePattern;
}

std::string MismatchPattern::describe_axes(bool only_if_filled) const {
  const auto places_on = [](const Axis& axis) {
    return (axis.extent.length() - 1) / std::max<Index>(axis.step, 1) + 1;
  };
  Index box = 1;
  for (const Axis& axis : axes_) box *= places_on(axis);
  const bool filled = box == count_;
  if (only_if_filled && !filled) return "";

  std::vector<std::string> parts;
  for (std::size_t number = 0; number < axes_.size(); ++number) {
    const auto& [extent, step] = axes_[number];
    const Index places = places_on(axes_[number]);
    const double share = static_cast<double>(places) / static_cast<double>(shape_[number]);
    if (share == 1 || !(filled || is_unlikely(share))) continue;
    if (places == 1) {
      parts.push_back(fmt::format("index {} of axis {}", extent.least, number));
    } else if (places == 2) {
      parts.push_back(fmt::format("indices {} and {} of axis {}", extent.least, extent.most, number));
    } else {
      const std::string steps = step > 1 ? fmt::format(" in steps of {}", step) : "";
      parts.push_back(fmt::format("indices {} to {}{} of axis {}", extent.least, extent.most, steps, number));
    }
  }
  return parts.empty() ? "" : fmt::format("all at {}", fmt::join(parts, " and "));
}

std::string MismatchPattern::describe_triangle() const {
  if (shape_.size() < 2) return "";
  const Index rows = shape_[shape_.size() - 2];
  const Index columns = shape_.back();
  const auto side = static_cast<double>(std::min(rows, columns));
  const double all = static_cast<double>(rows) * static_cast<double>(columns);
  const double short_triangle = side * (side - 1) / 2;
  const double above = columns <= rows ? short_triangle : all - side - short_triangle;
  const double below = all - side - above;
  // A whole triangle of a small matrix is a pattern too, however likely by chance.
  const auto is_pattern = [&](double places) {
    const double batch = static_cast<double>(count_of(shape_)) / all;
    return side > 1 && (is_unlikely(places / all) || places * batch == static_cast<double>(count_));
  };
  if (diagonal_.least == 0 && diagonal_.most == 0) return is_pattern(side) ? "all on the diagonal" : "";
  if (diagonal_.least > 0) return is_pattern(above) ? "all above the diagonal" : "";
  if (diagonal_.most < 0) return is_pattern(below) ? "all below the diagonal" : "";
  if (diagonal_.least == 0) return is_pattern(above + side) ? "all on or above the diagonal" : "";
  if (diagonal_.most == 0) return is_pattern(below + side) ? "all on or below the diagonal" : "";
  return "";
}

// The most telling description first.
std::string MismatchPattern::describe_places() const {
  if (std::string block = describe_axes(true); !block.empty()) return block;
  if (flat_.length() == count_ && flat_.most + 1 == count_of(shape_)) return "the last ones in row-major order";
  if (flat_.length() == count_ && flat_.least == 0) return "the first ones in row-major order";
  const bool reaches_diagonal = shape_.size() >= 2 && diagonal_.least <= 1 && diagonal_.most >= -1;
  if (std::string triangle = reaches_diagonal ? describe_triangle() : ""; !triangle.empty()) return triangle;
  return describe_axes(false);
}

std::string MismatchPattern::describe_values() const {
  if (count_ == 1) return "";
  if (nans_ == count_) return "all are NaN";
  if (infinities_ == count_) return "all are infinite";
  if (zeros_ == count_) return "all are zero";
  if (nans_ + infinities_ > 0) {
    const Index count = nans_ + infinities_;
    return fmt::format("{} {} not finite", fmt::group_digits(count), count == 1 ? "is" : "are");
  }
  // A few errors of about the allowed size fit some number by chance.
  constexpr Index kFewestToFit = 4;
  if (count_ < kFewestToFit) return "";
  if (factor_.holds()) {
    const std::string factor = shortest_between(factor_.low, factor_.high);
    if (factor == "-1") return "all have the wrong sign";
    if (factor != "1") return fmt::format("all are {} times the expected value", factor);
  }
  if (offset_.holds()) return fmt::format("all are off by {}", shortest_between(offset_.low, offset_.high));
  return "";
}

std::string MismatchPattern::describe() const {
  const Index entries = count_of(shape_);
  if (entries == 1) return "the only entry differs";
  if (count_ == 1) return fmt::format("1 of {} entries differs", fmt::group_digits(entries));
  std::string text = fmt::format("{} of {} entries differ", fmt::group_digits(count_), fmt::group_digits(entries));
  if (const std::string places = count_ < entries ? describe_places() : ""; !places.empty()) text += ", " + places;
  if (const std::string values = describe_values(); !values.empty()) text += "; " + values;
  return text;
}

}  // namespace opvet
