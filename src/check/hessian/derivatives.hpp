#pragma once

#include "check/trial/variables.hpp"

// Second and third derivatives of a weighted sum of a case's results, as products with directions.
namespace opvet {

// Along one variable, in its dtype. It is symmetric where the variable is.
struct Direction {
  std::size_t variable = 0;
  Tensor values;
};

// One for each order beyond the first.
using Directions = std::vector<Direction>;

// Products that differ only in their last direction. For each variable they make one matrix, with a row a product.
struct Strip {
  Directions leading;
  std::size_t variable = 0;
  Tensors rows;

  Directions directions(std::size_t row) const;
};

// A party's answers to a strip, by row and then by variable, in the variables' dtypes.
using Products = std::vector<Tensors>;

class Derivatives {
 public:
  Derivatives(Trial& trial, Places wrt, Tensors weights);

  Trial& trial;
  const std::vector<Variable> variables;

  // Its results are gradients, one for each variable.
  Question question(const Directions& directions) const;
  // Throws DeviceFailure.
  Products ask(const Strip& strip) const;
  // Empty where there is no baseline, or it lacks these derivatives.
  Products ask_baseline(const Strip& strip) const;
  // One variable's part of each row, stacked: float64, and symmetric where the variable is.
  Tensor stacked(const Tensors& rows, std::size_t variable) const;
  Tensor block(const Products& products, std::size_t variable) const;
  // As "x/y".
  std::string block_name(const Strip& strip, std::size_t variable) const;

  // Moves these entries by 1, or by ½ each with their twins.
  Direction unit(std::size_t variable, const std::vector<Index>& entries) const;
  // Signed, and 0 for the entries that cannot move.
  Direction random_direction(std::size_t variable, Random random) const;

 private:
  Question question(const Tensors& weights, const Directions& directions) const;
  Products recorded_rows(const StoredCase& recording, const Strip& strip) const;

  Places wrt_;
  Tensors weights_;
};

// What a check asks of a device.
struct Survey {
  Derivatives derivatives;
  std::vector<Strip> strips;
  bool is_whole = false;  // the strips are the rows of the Hessian's blocks, and not random directions
};

Survey hessian_survey(Trial& trial);
Survey third_order_survey(Trial& trial);

}  // namespace opvet
