#pragma once

#include "check/trial/variables.hpp"

// Second and third derivatives of a weighted sum of a case's results, as products with directions.
namespace opvet {

// Along one variable, in its dtype. It is symmetric where the variable is.
struct VariableDirection {
  std::size_t variable = 0;
  Tensor values;
};

// A product of order n has n − 1 directions. These products differ only in their last direction, so for each variable
// they make one matrix, with a row for each product.
struct ProductRows {
  std::vector<VariableDirection> leading;
  std::size_t variable = 0;  // of the last direction
  Tensors last;              // its values, by row

  std::vector<VariableDirection> directions(std::size_t row) const;
};

// A device's results for ProductRows, by row and then by variable, in the variables' dtypes.
using Products = std::vector<Tensors>;

class Derivatives {
 public:
  Derivatives(Trial& trial, Places wrt, Tensors weights);

  Trial& trial;
  const std::vector<Variable> variables;

  // Its results are gradients, one for each variable.
  Computation computation(const std::vector<VariableDirection>& directions) const;
  // The same product, differentiated by the weights. It has a result for each of `weighted_results`.
  Computation by_weights(const VariableDirection& direction) const;
  Places weighted_results() const;
  // Throws DeviceFailure.
  Products run(const ProductRows& row_set) const;
  // Empty where there is no baseline, or it lacks these derivatives.
  Products run_baseline(const ProductRows& row_set) const;
  // One variable's part of each row, stacked: float64, and symmetric where the variable is.
  Tensor stacked(const Tensors& rows, std::size_t variable) const;
  Tensor block(const Products& products, std::size_t variable) const;
  // As "x/y".
  std::string block_name(const ProductRows& row_set, std::size_t variable) const;

  // Moves these entries by 1, or by ½ each with their mirrors.
  VariableDirection unit(std::size_t variable, const std::vector<Index>& entries) const;
  VariableDirection random_direction(std::size_t variable, Random random) const;

 private:
  Computation computation(const Tensors& weights, const std::vector<VariableDirection>& directions) const;
  Products recorded_rows(const StoredCase& recording, const ProductRows& row_set) const;

  Places wrt_;
  Tensors weights_;
};

// The products that a check runs on a device.
struct ProductPlan {
  Derivatives derivatives;
  std::vector<ProductRows> row_sets;
  bool is_whole = false;  // these are the rows of the Hessian's blocks, and not random directions
};

ProductPlan hessian_plan(Trial& trial);
ProductPlan third_order_plan(Trial& trial);

}  // namespace opvet
