#include "check/hessian/derivatives.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "check/trial/cotangents.hpp"
#include "check/trial/validate.hpp"

namespace opvet {
namespace {

// Whole blocks cost a call for each row, and random directions two calls in all. These limits keep the former under a
// second.
constexpr Index kMostWholeRows = 256;
constexpr double kMostWholeBlockWork = 2e6;

bool wants_whole_blocks(Trial& trial, Index rows) {
  if (trial.spec.checks.hessian->weighted) return false;
  for (const StoredCase* recording : {trial.setting.tested.recording, trial.setting.baseline.recording}) {
    if (recording != nullptr) return !recording->hessians.empty();
  }
  if (trial.setting.reference != nullptr && !trial.setting.reference->hessians.empty()) return true;
  return rows <= kMostWholeRows && static_cast<double>(rows) * work_of(trial.forward().graph) <= kMostWholeBlockWork;
}

// Row p of a batch Hessian moves entry p of every sample.
Index row_count(const Variable& variable, bool batch) {
  return batch ? variable.values.shape().back() : variable.values.count();
}

ProductRows whole_rows(const Derivatives& derivatives, std::size_t variable, bool batch) {
  const Index rows = row_count(derivatives.variables[variable], batch);
  ProductRows row_set{.variable = variable};
  for (Index row = 0; row < rows; ++row) {
    std::vector<Index> entries;
    for (Index entry = row; entry < derivatives.variables[variable].values.count(); entry += rows) {
      entries.push_back(entry);
    }
    row_set.last.push_back(derivatives.unit(variable, entries).values);
  }
  return row_set;
}

ProductRows random_rows(const Derivatives& derivatives, std::vector<VariableDirection> leading, std::size_t variable,
                        const Random& random) {
  ProductRows row_set{std::move(leading), variable};
  for (const int row : {0, 1}) row_set.last.push_back(derivatives.random_direction(variable, random.fork(row)).values);
  return row_set;
}

}  // namespace

std::vector<VariableDirection> ProductRows::directions(std::size_t row) const {
  std::vector<VariableDirection> all = leading;
  all.push_back({variable, last[row]});
  return all;
}

Derivatives::Derivatives(Trial& trial, Places wrt, Tensors weights)
    : trial(trial), variables(variables_of(trial, wrt)), wrt_(std::move(wrt)), weights_(std::move(weights)) {}

Computation Derivatives::computation(const Tensors& weights, const std::vector<VariableDirection>& directions) const {
  Computation computation = differentiated(trial.forward(), weights, wrt_);
  for (const VariableDirection& direction : directions) {
    Tensors cotangents(variables.size());
    cotangents[direction.variable] = direction.values;
    computation = differentiated(computation, cotangents, wrt_);
  }
  return computation;
}

Computation Derivatives::computation(const std::vector<VariableDirection>& directions) const {
  return computation(weights_, directions);
}

Computation Derivatives::by_weights(const VariableDirection& direction) const {
  Tensors cotangents(variables.size());
  cotangents[direction.variable] = direction.values;
  Places weights(weighted_results().size());
  std::iota(weights.begin(), weights.end(), trial.forward().inputs.size());
  return differentiated(computation({}), cotangents, weights);
}

Places Derivatives::weighted_results() const {
  Places results;
  for (std::size_t i = 0; i < weights_.size(); ++i) {
    if (weights_[i]) results.push_back(i);
  }
  return results;
}

Products Derivatives::recorded_rows(const StoredCase& recording, const ProductRows& row_set) const {
  Products products(row_set.last.size());
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const Tensor& like = variables[i].values;
    const Tensor block = find_tensor(recording.hessians, block_name(row_set, i));
    if (!block || block.count() != std::ssize(products) * like.count()) {
      throw DeviceFailure(Fault::unsupported,
                          "the recording has no block " + block_name(row_set, i) + " of this shape");
    }
    const std::vector<double> values = block.values();
    for (std::size_t row = 0; row < products.size(); ++row) {
      const auto entries = std::span(values).subspan(row * like.count(), like.count());
      products[row].push_back(Tensor::from_values(block.dtype(), like.shape(), entries));
    }
  }
  return products;
}

Products Derivatives::run(const ProductRows& row_set) const {
  const StoredCase* recording = trial.setting.tested.recording;
  if (recording != nullptr && !recording->hessians.empty() && row_set.leading.empty()) {
    return recorded_rows(*recording, row_set);
  }
  Products products;
  for (std::size_t row = 0; row < row_set.last.size(); ++row) {
    Tensors& product = products.emplace_back(trial.run(computation(row_set.directions(row))));
    for (std::size_t i = 0; i < product.size(); ++i) {
      if (!product[i]) product[i] = Tensor(variables[i].dtype, variables[i].values.shape());
    }
  }
  return products;
}

Products Derivatives::run_baseline(const ProductRows& row_set) const {
  if (!trial.has_baseline()) return {};
  try {
    const Tensors outputs = trial.run_baseline(trial.forward());
    const StoredCase* recording = trial.setting.baseline.recording;
    if (recording != nullptr && !recording->hessians.empty() && row_set.leading.empty()) {
      return recorded_rows(*recording, row_set);
    }
    const Tensors weights = with_signs_of(trial, weights_, trial.outputs(), outputs);
    Products products;
    for (std::size_t row = 0; row < row_set.last.size(); ++row) {
      products.push_back(trial.run_baseline(computation(weights, row_set.directions(row))));
      if (!std::ranges::all_of(products.back(), &Tensor::operator bool)) return {};
    }
    return products;
  } catch (const DeviceFailure& failure) {
    if (failure.fault != Fault::unsupported) throw;
    return {};
  }
}

Tensor Derivatives::stacked(const Tensors& rows, std::size_t variable) const {
  const Index width = variables[variable].values.count();
  Tensor matrix(DType::float64, {std::ssize(rows), width});
  for (Index row = 0; row < std::ssize(rows); ++row) {
    const Tensor values = variables[variable].symmetrized(rows[row].cast(DType::float64));
    std::ranges::copy(values.entries<double>(), matrix.entries<double>().begin() + row * width);
  }
  return matrix;
}

Tensor Derivatives::block(const Products& products, std::size_t variable) const {
  Tensors rows;
  for (const Tensors& product : products) rows.push_back(product[variable]);
  return stacked(rows, variable);
}

std::string Derivatives::block_name(const ProductRows& row_set, std::size_t variable) const {
  std::string name;
  for (const VariableDirection& direction : row_set.leading) name += variables[direction.variable].name + "/";
  return name + variables[row_set.variable].name + "/" + variables[variable].name;
}

VariableDirection Derivatives::unit(std::size_t variable, const std::vector<Index>& entries) const {
  const Variable& moved = variables[variable];
  Tensor values(DType::float64, moved.values.shape());
  for (const Index entry : entries) values.entries<double>()[entry] = 1;
  return {variable, moved.symmetrized(values).cast(moved.dtype)};
}

VariableDirection Derivatives::random_direction(std::size_t variable, Random random) const {
  return {variable, variables[variable].random_direction(random)};
}

ProductPlan hessian_plan(Trial& trial) {
  const HessianOptions& options = *trial.spec.checks.hessian;
  const auto ones = [&] { return Tensors{Tensor::filled(trial.outputs()[0].dtype(), trial.outputs()[0].shape(), 1)}; };
  ProductPlan plan{{trial, hessian_inputs(trial.spec), options.weighted ? random_cotangents(trial, {}) : ones()}};
  const Derivatives& derivatives = plan.derivatives;
  Index rows = 0;
  for (const Variable& variable : derivatives.variables) rows += row_count(variable, options.batch);
  plan.is_whole = wants_whole_blocks(trial, rows);
  for (std::size_t i = 0; i < derivatives.variables.size(); ++i) {
    if (derivatives.variables[i].values.count() == 0) continue;
    plan.row_sets.push_back(plan.is_whole ? whole_rows(derivatives, i, options.batch)
                                          : random_rows(derivatives, {}, i, trial.random.fork("hessian")));
  }
  return plan;
}

ProductPlan third_order_plan(Trial& trial) {
  ProductPlan plan{{trial, third_order_inputs(trial.spec), random_cotangents(trial, {})}};
  const Derivatives& derivatives = plan.derivatives;
  const Random random = trial.random.fork("third_order");
  for (std::size_t first = 0; first < derivatives.variables.size(); ++first) {
    const VariableDirection leading = derivatives.random_direction(first, random.fork("leading"));
    for (std::size_t second = 0; second < derivatives.variables.size(); ++second) {
      if (leading.values.count() == 0 || derivatives.variables[second].values.count() == 0) continue;
      plan.row_sets.push_back(random_rows(derivatives, {leading}, second, random));
    }
  }
  return plan;
}

}  // namespace opvet
