#include "explore/values/meaning.hpp"

#include <algorithm>
#include <cmath>

namespace opvet::explorer {
namespace {

using Terms = Meaning::Terms;

void change_lines(std::span<double> values, const Shape& shape, Index axis,
                  const std::function<void(std::vector<double>&)>& change) {
  const Lines lines(shape, axis);
  for (Index number = 0; number < lines.count(); ++number) {
    std::vector<double> line = lines.read(values, number);
    change(line);
    lines.write(values, number, line);
  }
}

// Each run of equal values is spread over the gap to the next value, or else to the one before.
void separate_ties(std::vector<double>& line) {
  for (auto run = line.begin(); run != line.end();) {
    const auto end = std::upper_bound(run, line.end(), *run);
    const double gap = end != line.end() ? *end - *run : run != line.begin() ? run[-1] - *run : 0;
    const double step = std::isfinite(gap) ? gap / static_cast<double>(end - run) : 0;
    for (auto entry = run + 1; entry != end; ++entry) *entry = entry[-1] + step;
    run = end;
  }
  std::ranges::sort(line);
}

void put_in_order(std::vector<double>& line, const Meaning::Order& order) {
  std::ranges::sort(line);
  if (order.is_strict) separate_ties(line);
  if (order.falls) std::ranges::reverse(line);
  if (order.starts_at_zero) line.front() = 0;
}

void normalise(std::vector<double>& line, Terms terms) {
  if (terms == Terms::exponentials) {
    const double largest = std::ranges::max(line);
    for (double& value : line) value = std::isfinite(largest) ? value - largest : 0;
    const double shift = std::log(total_of(line, terms));
    for (double& value : line) value -= shift;
    return;
  }
  if (total_of(line, terms) == 0) std::ranges::fill(line, 1);
  const double divisor = terms == Terms::squares ? std::sqrt(total_of(line, terms)) : total_of(line, terms);
  for (double& value : line) value /= divisor;
}

void make_one_hot(std::vector<double>& line, Random& random) {
  std::ranges::fill(line, 0);
  line[random.integer(0, std::ssize(line) - 1)] = 1;
}

// Two kinds of entries get different places, so that one does not replace the other.
void put_into_row(std::vector<double>& row, std::span<const Meaning::RowEntry> entries, Random& random) {
  Index place = random.integer(0, std::ssize(row) - 1);
  for (const Meaning::RowEntry& entry : entries) {
    if (!entry.is_in(row)) row[place++ % std::ssize(row)] = entry.stand_in;
  }
}

void repeat(std::vector<double>& row, Meaning::Repetition repetition) {
  const std::size_t half = row.size() / 2;
  for (std::size_t i = 0; i < half; ++i) {
    if (repetition == Meaning::Repetition::halves) {
      row[half + i] = row[i];
    } else {
      row[2 * i + 1] = row[2 * i];
    }
  }
}

void make_triangular(std::span<double> values, const Shape& shape, const Meaning::Triangle& triangle, Random& random) {
  for (Index start = 0; start < std::ssize(values); start += shape.back()) {
    const auto side_of = [&](Index entry) { return triangle.diagonal.side_of(entry, shape); };
    double beside = 0;
    for (Index entry = start; entry < start + shape.back(); ++entry) {
      if (side_of(entry) == 0) {
        values[entry] = triangle.on_diagonal[random.integer(0, std::ssize(triangle.on_diagonal) - 1)];
      } else {
        values[entry] = (side_of(entry) > 0 ? triangle.above : triangle.below).value_or(values[entry]);
        beside += std::isfinite(values[entry]) ? std::fabs(values[entry]) : 0;
      }
    }
    for (Index entry = start; entry < start + shape.back() && beside > triangle.most_in_row; ++entry) {
      if (side_of(entry) != 0) values[entry] *= triangle.most_in_row / beside;
    }
  }
}

}  // namespace

bool Meaning::RowEntry::is_in(std::span<const double> row) const {
  return std::ranges::any_of(row, [&](double value) { return value >= range.low && value <= range.high; });
}

bool Meaning::ties_entries() const {
  return order || normalisation || triangle || !in_each_row.empty() || repetition != Repetition::none ||
         !angles.empty();
}

bool Meaning::allows_equal_slices(std::size_t rank) const {
  const Index outermost = std::min({order ? order->axis : 0, normalisation ? normalisation->axis : 0,
                                    triangle ? triangle->diagonal.row_axis : 0, Index{ties_entries() ? -1 : 0}});
  return angles.empty() && -outermost < static_cast<Index>(rank);
}

bool Meaning::fits(const Shape& shape) const {
  if (!ties_entries()) return true;
  const Index rank = std::ssize(shape);
  if (rank < 1 || (order && rank < -order->axis) || (normalisation && rank < -normalisation->axis)) return false;
  if ((triangle && !triangle->diagonal.fits(shape)) || shape.back() != length.value_or(shape.back())) return false;
  return (repetition == Repetition::none || shape.back() % 2 == 0) && shape.back() >= std::ssize(in_each_row);
}

std::vector<std::string> Meaning::words() const {
  constexpr std::array<const char*, 3> kNormalised{"summing to 1", "of unit norm", "log-probabilities"};
  std::vector<std::string> all;
  if (order) all.emplace_back(length ? "a code book of its length" : "sorted");
  if (normalisation) all.emplace_back(kNormalised.at(static_cast<std::size_t>(normalisation->terms)));
  if (triangle) all.emplace_back("triangular");
  if (!in_each_row.empty()) all.emplace_back("a mask that leaves each row an entry");
  if (is_mask && all.empty()) all.emplace_back("a mask");
  if (repetition != Repetition::none)
    all.emplace_back(repetition == Repetition::halves ? "repeated halves" : "repeated pairs");
  if (!angles.empty()) all.emplace_back("cosines or sines");
  return all;
}

// Each step keeps what those before it have made, as far as one sample can have both meanings.
void impose(const Meaning& meaning, std::span<double> values, const Shape& shape, Random random) {
  if (!meaning.in_each_row.empty())
    change_lines(values, shape, -1, [&](std::vector<double>& row) { put_into_row(row, meaning.in_each_row, random); });
  if (const auto& order = meaning.order)
    change_lines(values, shape, order->axis, [&](std::vector<double>& line) { put_in_order(line, *order); });
  if (meaning.repetition != Meaning::Repetition::none)
    change_lines(values, shape, -1, [&](std::vector<double>& row) { repeat(row, meaning.repetition); });
  if (meaning.triangle) make_triangular(values, shape, *meaning.triangle, random);
  if (const auto& normalisation = meaning.normalisation) {
    change_lines(values, shape, normalisation->axis, [&](std::vector<double>& line) {
      meaning.is_mask ? make_one_hot(line, random) : normalise(line, normalisation->terms);
    });
  }
}

std::vector<double> Lines::read(std::span<const double> values, Index line) const {
  std::vector<double> entries(length_);
  for (Index i = 0; i < length_; ++i) entries[i] = values[start_of(line) + i * stride_];
  return entries;
}

void Lines::write(std::span<double> values, Index line, std::span<const double> entries) const {
  for (Index i = 0; i < length_; ++i) values[start_of(line) + i * stride_] = entries[i];
}

Index Meaning::Diagonal::side_of(Index entry, const Shape& shape) const {
  const Index rows = shape.end()[row_axis];
  const Index columns = shape.back();
  Index row = entry;
  for (Index axis = -1; axis > row_axis; --axis) row /= shape.end()[axis];
  row %= rows;
  return entry % columns - (kind == Kind::to_end      ? row + columns - rows
                            : kind == Kind::in_blocks ? row % columns
                                                      : row);
}

bool Meaning::Diagonal::fits(const Shape& shape) const {
  return std::ssize(shape) >= -row_axis && (kind != Kind::to_end || shape.end()[row_axis] <= shape.back());
}

double total_of(std::span<const double> line, Terms terms) {
  double total = 0;
  for (const double value : line)
    total += terms == Terms::values ? value : terms == Terms::squares ? value * value : std::exp(value);
  return total;
}

}  // namespace opvet::explorer
