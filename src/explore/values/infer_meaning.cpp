#include <algorithm>
#include <cmath>

#include "explore/values/meaning.hpp"

namespace opvet::explorer {
namespace {

using Terms = Meaning::Terms;

// A pattern is meant if random values would show it less often than this. One that is kept by mistake costs coverage.
constexpr double kMostChance = 1.0 / 256;
// Fewer entries are no mask. So many indices in rising order are meant, since people write them by hand.
constexpr Index kFewestEntries = 4;
// A sorted table of this length is taken for a code book, which any byte may index.
constexpr Index kCodesOfByte = 256;
// The roundings of a sample's own dtype by which a sum may miss 1.
constexpr double kRoundingsOfUnit = 4;
// And what the float32 sum that made the sample may add.
constexpr double kErrorOfSum = 1e-5;
// An added mask hides an entry by this value or a lower one, and leaves the others above a tenth of it.
constexpr double kHidingValue = -9'000;

bool is_near_one(double total, DType dtype) {
  return std::fabs(total - 1) <= kRoundingsOfUnit * unit_roundoff(dtype) + kErrorOfSum;
}

// The logarithm of the chance that a random order of a sorted line is sorted.
double log_chance_of_order(const std::vector<double>& line) {
  double log_chance = 0;
  double equal = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    equal = i > 0 && line[i] == line[i - 1] ? equal + 1 : 1;
    log_chance += std::log(equal / static_cast<double>(i + 1));
  }
  return log_chance;
}

class MeaningFinder {
 public:
  explicit MeaningFinder(const Tensor& sample)
      : values_(sample.values()), shape_(sample.shape()), dtype_(sample.dtype()) {}

  Meaning find(bool is_alone) const {
    Meaning meaning;
    if (std::ranges::any_of(values_, [](double value) { return std::isnan(value); }) ||
        share_of(values_, values_[0]) == 1 || is_diagonal())
      return meaning;
    meaning.is_mask = is_float(dtype_) && is_mask();
    meaning.triangle = triangle();
    if (is_float(dtype_)) meaning.normalisation = normalisation();
    if (meaning.triangle) return meaning;
    if (!meaning.is_mask && is_float(dtype_)) meaning.repetition = repetition();
    if (meaning.normalisation) return meaning;
    // Tests count up, as with arange, to fill a tensor quickly. Only as a table beside other inputs does that mean
    // more.
    if (!(is_float(dtype_) && (is_alone || shape_.size() > 1) && has_even_steps())) meaning.order = order();
    if (meaning.order && is_float(dtype_) && shape_ == Shape{kCodesOfByte}) meaning.length = kCodesOfByte;
    if (shape_.size() > 1) meaning.in_each_row = row_entries();
    return meaning;
  }

 private:
  static double share_of(const std::vector<double>& values, double value) {
    return static_cast<double>(std::ranges::count(values, value)) / static_cast<double>(values.size());
  }

  bool holds_for_lines(Index axis, const std::function<bool(const std::vector<double>&)>& holds) const {
    const Lines lines(shape_, axis);
    for (Index line = 0; line < lines.count(); ++line) {
      if (!holds(lines.read(values_, line))) return false;
    }
    return true;
  }

  bool holds_only(double a, double b) const {
    return std::ssize(values_) >= kFewestEntries &&
           std::ranges::all_of(values_, [&](double value) { return value == a || value == b; });
  }

  // Tests use the identity as a matrix like any other.
  bool is_diagonal() const {
    const Meaning::Diagonal diagonal{-2, Meaning::Diagonal::Kind::from_start};
    for (Index entry = 0; entry < std::ssize(values_); ++entry) {
      if (!diagonal.fits(shape_) || (values_[entry] != 0 && diagonal.side_of(entry, shape_) != 0)) return false;
    }
    return true;
  }

  bool is_mask() const {
    const double least = std::ranges::min(values_);
    return holds_only(0, least <= kHidingValue ? least : 1);
  }

  bool has_even_steps() const {
    const double span = values_.back() - values_.front();
    const double noise = kRoundingsOfUnit * unit_roundoff(dtype_) * (std::fabs(values_.front()) + std::fabs(span));
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const double even = values_.front() + span * static_cast<double>(i) / static_cast<double>(values_.size() - 1);
      if (!(std::fabs(values_[i] - even) <= noise)) return false;
    }
    return true;
  }

  std::optional<Meaning::Order> order() const {
    for (Index axis = -1; axis >= -std::ssize(shape_); --axis) {
      for (const bool falls : {false, true}) {
        double log_chance = 0;
        bool is_strict = is_float(dtype_);
        const bool is_sorted = holds_for_lines(axis, [&](const std::vector<double>& line) {
          log_chance += log_chance_of_order(line);
          is_strict &= std::ranges::adjacent_find(line) == line.end();
          return falls ? std::ranges::is_sorted(line, std::greater()) : std::ranges::is_sorted(line);
        });
        const bool are_indices = is_integral(dtype_) && dtype_ != DType::boolean && shape_.size() == 1 && !falls &&
                                 std::ssize(values_) >= kFewestEntries;
        if (is_sorted && (are_indices || log_chance < std::log(kMostChance)))
          return {{axis, falls, is_strict, are_indices && values_[0] == 0}};
      }
    }
    return std::nullopt;
  }

  std::optional<Meaning::Normalisation> normalisation() const {
    for (Index axis = -1; axis >= -std::ssize(shape_); --axis) {
      for (const Terms terms : {Terms::values, Terms::squares, Terms::exponentials}) {
        if (shape_.end()[axis] < 2 || (terms == Terms::values && std::ranges::min(values_) < 0)) continue;
        const auto is_normalised = [&](const std::vector<double>& line) {
          const double total = total_of(line, terms);
          // A logarithm is rounded at its own size, which is about that of the logarithm of the length.
          const double size = terms == Terms::exponentials ? 1 + std::log(static_cast<double>(line.size())) : 1;
          return is_near_one(1 + (total - 1) / size, dtype_);
        };
        if (holds_for_lines(axis, is_normalised)) return {{axis, terms}};
      }
    }
    return std::nullopt;
  }

  // The one value of a side, if the other entries make that unlikely.
  static std::optional<double> value_of_side(const std::vector<double>& side, std::vector<double> others,
                                             const std::vector<double>& diagonal) {
    if (side.empty() || share_of(side, side[0]) < 1) return std::nullopt;
    if (others.empty()) others = diagonal;
    // By the rule of succession, so that a value that the others lack is not impossible.
    const auto count = static_cast<double>(others.size() + diagonal.size());
    const double chance = (share_of(others, side[0]) * count + 1) / (count + 2);
    return std::pow(chance, side.size()) < kMostChance ? std::optional(side[0]) : std::nullopt;
  }

  std::optional<Meaning::Triangle> triangle_along(const Meaning::Diagonal& diagonal) const {
    Meaning::Triangle found{diagonal};
    std::vector<double> above;
    std::vector<double> below;
    std::vector<double> in_rows(values_.size() / shape_.back());
    for (Index entry = 0; entry < std::ssize(values_); ++entry) {
      const Index side = diagonal.side_of(entry, shape_);
      (side > 0 ? above : side < 0 ? below : found.on_diagonal).push_back(values_[entry]);
      in_rows[entry / shape_.back()] += side == 0 ? 0 : std::fabs(values_[entry]);
    }
    found.above = value_of_side(above, below, found.on_diagonal);
    found.below = value_of_side(below, above, found.on_diagonal);
    if (!found.above && !found.below) return std::nullopt;
    if (is_float(dtype_) && !is_mask() && found.above.value_or(0) == 0 && found.below.value_or(0) == 0)
      found.most_in_row = std::ranges::max(in_rows);
    return found;
  }

  std::optional<Meaning::Triangle> triangle() const {
    using Kind = Meaning::Diagonal::Kind;
    for (Index axis = -2; axis >= -std::ssize(shape_) && shape_.back() > 1; --axis) {
      const Index rows = shape_.end()[axis];
      // Where two diagonals hold, the one with more entries beyond it is meant.
      const auto kinds = rows > shape_.back() ? std::array{Kind::in_blocks, Kind::from_start}
                                              : std::array{Kind::from_start, Kind::to_end};
      for (const Kind kind : kinds) {
        if (auto found = rows > 1 ? triangle_along({axis, kind}) : std::nullopt) return found;
      }
    }
    return std::nullopt;
  }

  Meaning::Repetition repetition() const {
    const Index half = shape_.back() / 2;
    const auto differs = [](const std::vector<double>& row) { return share_of(row, row[0]) < 1; };
    if (shape_.back() % 2 != 0 || holds_for_lines(-1, std::not_fn(differs))) return Meaning::Repetition::none;
    const auto has_halves = [&](const std::vector<double>& row) {
      return std::equal(row.begin(), row.begin() + half, row.begin() + half);
    };
    const auto has_pairs = [&](const std::vector<double>& row) {
      for (Index i = 0; i < half; ++i) {
        if (row[2 * i] != row[2 * i + 1]) return false;
      }
      return true;
    };
    return holds_for_lines(-1, has_halves)  ? Meaning::Repetition::halves
           : holds_for_lines(-1, has_pairs) ? Meaning::Repetition::pairs
                                            : Meaning::Repetition::none;
  }

  // Nothing tells which of the two booleans hides an entry, so a row keeps each that all the sample's rows have.
  std::vector<Meaning::RowEntry> row_entries() const {
    std::vector<Meaning::RowEntry> entries;
    const auto is_clear = [](double value) { return value <= kHidingValue || std::fabs(value) < -kHidingValue / 10; };
    if (holds_only(0, 1)) {
      entries.push_back({{1, 1}, 1});
      if (dtype_ == DType::boolean) entries.push_back({{0, 0}, 0});
    } else if (is_float(dtype_) && std::ranges::min(values_) <= kHidingValue &&
               std::ranges::all_of(values_, is_clear)) {
      entries.push_back({{kHidingValue / 10, kInfinity}, std::ranges::max(values_)});
    }
    std::erase_if(entries, [&](const Meaning::RowEntry& entry) {
      return !holds_for_lines(-1, [&](const std::vector<double>& row) { return entry.is_in(row); });
    });
    return entries;
  }

  std::vector<double> values_;
  Shape shape_;
  DType dtype_;
};

}  // namespace

Meaning meaning_of(const Tensor& sample, bool is_alone) {
  if (!sample || sample.count() < 2) return {};
  return MeaningFinder(sample).find(is_alone);
}

// Some models scale both tables, so the radius need not be 1.
bool are_cosine_and_sine(const Tensor& a, const Tensor& b) {
  if (!a || !b || a.type() != b.type() || !is_float(a.dtype()) || a.count() < kFewestEntries) return false;
  const std::vector<double> cosines = a.values();
  const std::vector<double> sines = b.values();
  const auto square_at = [&](std::size_t i) { return cosines[i] * cosines[i] + sines[i] * sines[i]; };
  bool turns = false;
  for (std::size_t i = 0; i < cosines.size(); ++i) {
    if (!is_near_one(std::sqrt(square_at(i) / square_at(0)), a.dtype())) return false;
    turns |= !is_near_one(1 + (std::fabs(sines[i]) - std::fabs(sines[0])) / std::sqrt(square_at(0)), a.dtype());
  }
  return turns;
}

}  // namespace opvet::explorer
