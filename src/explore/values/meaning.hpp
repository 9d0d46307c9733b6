#pragma once

#include "graph/op.hpp"

// What the values of a user's input show of its meaning. A kernel may rely on that, so its variants keep it.
namespace opvet::explorer {

// Axes count from the end, as −1, so that they stay when a variant has another rank.
struct Meaning {
  struct Order {
    Index axis;
    bool falls;
    bool is_strict;
    bool starts_at_zero = false;  // as offsets do
  };

  // What adds up to 1 along an axis.
  enum class Terms : std::uint8_t { values, squares, exponentials };
  struct Normalisation {
    Index axis;
    Terms terms;
  };

  // The columns are the last axis.
  struct Diagonal {
    enum class Kind : std::uint8_t {
      from_start,
      to_end,     // it ends in the last entry, as where queries follow a cache of keys
      in_blocks,  // it starts again after each square block of rows
    };

    // Above 0 for an entry above it, and below 0 for one below.
    Index side_of(Index entry, const Shape& shape) const;
    bool fits(const Shape& shape) const;

    Index row_axis;
    Kind kind;
  };

  struct Triangle {
    Diagonal diagonal;
    std::optional<double> above;  // the one value on that side
    std::optional<double> below;
    std::vector<double> on_diagonal;
    // Of a factor: the most that the sizes beside the diagonal add up to in a row. With more, its inverse would grow
    // exponentially with its order.
    double most_in_row = kInfinity;
  };

  // Each row of a mask has an entry within `range`.
  struct RowEntry {
    bool is_in(std::span<const double> row) const;

    Interval range;
    double stand_in;
  };

  enum class Repetition : std::uint8_t { none, halves, pairs };  // along the last axis

  // Whether its entries depend on each other.
  bool ties_entries() const;
  // Whether that still holds where every slice of the first axis is the same.
  bool allows_equal_slices(std::size_t rank) const;
  bool fits(const Shape& shape) const;
  // As {"sorted", "triangular"}.
  std::vector<std::string> words() const;

  std::optional<Order> order;
  std::optional<Normalisation> normalisation;
  std::optional<Triangle> triangle;
  std::vector<RowEntry> in_each_row;
  Repetition repetition = Repetition::none;
  std::optional<Index> length;  // of a table that each code of a byte indexes
  bool is_mask = false;         // its floats are 0 and one other value, as those of a mask are
  // For a cosine and its sine: the name of the first of the two. Both take the entries of their samples from the same
  // places.
  std::string angles;
};

// `is_alone` says that the case has no other input.
Meaning meaning_of(const Tensor& sample, bool is_alone);
bool are_cosine_and_sine(const Tensor& a, const Tensor& b);

// For a shape that fits.
void impose(const Meaning& meaning, std::span<double> values, const Shape& shape, Random random);

// The entries of a tensor, as lines along one axis.
class Lines {
 public:
  Lines(const Shape& shape, Index axis)
      : length_(shape.end()[axis]),
        stride_(count_of(Shape(shape.end() + axis + 1, shape.end()))),
        count_(length_ == 0 ? 0 : count_of(shape) / length_) {}

  Index count() const { return count_; }
  std::vector<double> read(std::span<const double> values, Index line) const;
  void write(std::span<double> values, Index line, std::span<const double> entries) const;

 private:
  Index start_of(Index line) const { return line / stride_ * stride_ * length_ + line % stride_; }

  Index length_;
  Index stride_;
  Index count_;
};

// Of one line.
double total_of(std::span<const double> line, Meaning::Terms terms);

}  // namespace opvet::explorer
