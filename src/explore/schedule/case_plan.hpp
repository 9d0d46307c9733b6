#pragma once

#include <array>

#include "explore/schedule/size_plan.hpp"

namespace opvet::explorer {

// Where the long axis of a case should lie.
enum class LongAxis : std::uint8_t {
  any,
  reduced,             // the op combines entries along it: long rows, and long sums in the forward pass
  only_reduced,        // the same, and nothing else is combined, so that a row has exactly this length
  most_arithmetic,     // reduced, and with the most work for each entry, so that every loop has several tiles
  batched,             // the op combines nothing along it: many small problems
  broadcast,           // many results share one entry of an input: long sums in the backward pass
  empty_with_results,  // it is empty and the results are not, so an early return leaves them unwritten
};

// Which inputs get the unusual values of a case. The others stay plain.
enum class Spread : std::uint8_t { all, first, last, one };

// What is fixed of a case before its candidates are drawn.
struct CasePlan {
  SizeRequest sizes;
  LongAxis long_axis = LongAxis::any;
  DType dtype = DType::float32;
  Profile profile = Profile::plain;
  Spread spread = Spread::all;
  bool is_about_values = false;     // it tries a profile of values, and not a kind of size or layout
  bool is_packed = true;            // every input is contiguous
  bool is_focused = false;          // the gradient is by one input, or of one result
  bool takes_rare_choices = false;  // see Draw::rare
  // For a family: choices that are set, and what a candidate must meet.
  Settings forced;
  std::function<bool(const ExploredCase&)> fits;
};

// The widths of real models, which leave no remainder.
inline constexpr std::array<Index, 11> kModelWidths{768, 128, 1024, 192, 512, 96, 2048, 256, 384, 1280, 320};

// The plans of a subject's cases. They take turns: one is about sizes and layouts, the next about values.
class PlanRotation {
 public:
  // `held` gives the profiles that some input can hold.
  PlanRotation(const Subject& subject, Random random, const std::function<std::vector<Profile>(Random&)>& held);

  // Numbers must come in order, from 0.
  CasePlan next(int number, Random random);

 private:
  DType dtype_at(Index turn) const { return dtypes_[turn % std::ssize(dtypes_)]; }
  CasePlan shape_plan(Index number, Random random);
  CasePlan value_plan(Index number, Random random) const;
  // These give a plan the lengths at which kernels change their method.
  void aim_shape_plan(CasePlan& plan, Index number, Random random);
  void aim_value_plan(CasePlan& plan, Random random);

  std::vector<DType> dtypes_;
  bool is_catalogue_;
  std::array<Index, kSizePlanCount> turns_{};
  Index offset_ = 0;
  std::vector<Profile> profiles_;
  // How far it is in each of its lists of lengths.
  Index limits_taken_ = 0;
  Index bands_taken_ = 0;
  Index widths_taken_ = 0;
};

}  // namespace opvet::explorer
