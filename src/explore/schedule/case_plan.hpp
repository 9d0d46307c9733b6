#pragma once

#include <array>

#include "explore/schedule/size_plan.hpp"

namespace opvet::explorer {

// Where a long axis should lie.
enum class Direction : std::uint8_t {
  any,
  deep,    // along what the op combines: long rows, long forward sums
  row,     // so too, and nothing else is combined, so that a row has just this length
  dense,   // as deep, and with the most arithmetic for each entry: tiles in every loop
  broad,   // across it: many small problems
  fanned,  // so that many results share an input's entries: long backward sums
  hollow,  // for an empty axis: so that the results still have entries, which an early return leaves unwritten
};

// Which inputs get the profile of a case. The others stay plain.
enum class Spread : std::uint8_t { all, first, last, one };

// What is fixed of a case before its candidates are drawn.
struct Aim {
  SizeAim sizes;
  Direction direction = Direction::any;
  DType dtype = DType::float32;
  Profile profile = Profile::plain;
  Spread spread = Spread::all;
  bool is_about_values = false;
  bool is_packed = true;
  bool is_focused = false;
  bool takes_rare_choices = false;
};

// The aims of a subject's cases. Every other one is about sizes and layouts, and the rest about values.
// Stored reports name cases by number, so a released edition never changes: a new one varies its aims.
class AimRotation {
 public:
  // `held` gives the profiles that some input can hold.
  AimRotation(std::vector<DType> dtypes, int edition, Random random,
              const std::function<std::vector<Profile>(Random&)>& held);

  // Numbers must come in order, from 0.
  Aim next(int number, Random random);

 private:
  DType dtype_at(Index turn) const { return dtypes_[turn % std::ssize(dtypes_)]; }
  Aim shape_aim(Index number, Random random);
  Aim value_aim(Index number, Random random) const;
  void extend_shape_aim(Aim& aim, Index number, Random random);
  void extend_value_aim(Aim& aim, Random random);

  std::vector<DType> dtypes_;
  int edition_;
  std::array<Index, kSizePlanCount> turns_{};
  Index offset_ = 0;
  std::vector<Profile> profiles_;
  // How far edition 2 is in each of its lists of lengths.
  Index limits_taken_ = 0;
  Index bands_taken_ = 0;
  Index widths_taken_ = 0;
};

}  // namespace opvet::explorer
