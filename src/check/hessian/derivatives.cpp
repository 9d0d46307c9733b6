#include "check/hessian/derivatives.hpp"

#include <algorithm>
#include <cmath>

#include "check/trial/cotangents.hpp"
#include "check/trial/validate.hpp"

namespace opvet {
namespace {

// Rows cost a call each, and random directions two in all. The limits keep whole blocks under a second.
bool wants_whole_blocks(Trial& trial, Index rows) {
  if (trial.spec.checks.hessian->weighted) return false;
  for (const StoredCase* recording : {trial.setting.tested.recording, trial.setting.baseline.recording}) {
    if (recording != nullptr) return !recording->hessians.empty();
  }
  if (trial.setting.reference != nullptr && !trial.setting.reference->hessians.empty()) return true;
  return rows <= 256 && static_cast<double>(rows) * work_of(trial.forward().graph) <= 2e6;
}

// Row p of a batch Hessian moves entry p of every sample.
Index row_count(const Variable& variable, bool batch) {
  return batch ? variable.values.shape().back() : variable.values.count();
}

Strip whole_rows(const Derivatives& derivatives, std::size_t variable, bool batch) {
  const Index rows = row_count(derivatives.variables[variable], batch);
  Strip strip{.variable = variable};
  for (Index row = 0; row < rows; ++row) {
    std::vector<Index> entries;
    for (Index entry = row; entry < derivatives.variables[variable].values.count(); entry += rows) {
      entries.push_back(entry);
    }
    strip.rows.push_back(derivatives.unit(variable, entries).values);
  }
  return strip;
}

Strip random_rows(const Derivatives& derivatives, Directions leading, std::size_t variable, const Random& random) {
  Strip strip{std::move(leading), variable};
  for (const int row : {0, 1}) strip.rows.push_back(derivatives.random_direction(variable, random.fork(row)).values);
  return strip;
}

}  // namespace

Directions Strip::directions(std::size_t row) const {
  Directions all = leading;
  all.push_back({variable, rows[row]});
  return all;
}

Derivatives::Derivatives(Trial& trial, Places wrt, Tensors weights)
    : trial(trial), variables(variables_of(trial, wrt)), wrt_(std::move(wrt)), weights_(std::move(weights)) {}

Question Derivatives::question(const Tensors& weights, const Directions& directions) const {
  Question question = differentiated(trial.forward(), weights, wrt_);
  for (const Direction& direction : directions) {
    Tensors cotangents(variables.size());
    cotangents[direction.variable] = direction.values;
    question = differentiated(question, cotangents, wrt_);
  }
  return question;
}

Question Derivatives::question(const Directions& directions) const { return question(weights_, directions); }

Products Derivatives::recorded_rows(const StoredCase& recording, const Strip& strip) const {
  Products products(strip.rows.size());
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const Tensor& like = variables[i].values;
    const Tensor block = find_tensor(recording.hessians, block_name(strip, i));
    if (!block || block.count() != std::ssize(products) * like.count()) {
      throw DeviceFailure(Fault::unsupported, "the recording has no block " + block_name(strip, i) + " of this shape");
    }
    const std::vector<double> values = block.values();
    for (std::size_t row = 0; row < products.size(); ++row) {
      const auto entries = std::span(values).subspan(row * like.count(), like.count());
      products[row].push_back(Tensor::from_values(block.dtype(), like.shape(), entries));
    }
  }
  return products;
}

Products Derivatives::ask(const Strip& strip) const {
  const StoredCase* recording = trial.setting.tested.recording;
  if (recording != nullptr && !recording->hessians.empty() && strip.leading.empty()) {
    return recorded_rows(*recording, strip);
  }
  Products products;
  for (std::size_t row = 0; row < strip.rows.size(); ++row) {
    Tensors& product = products.emplace_back(trial.ask(question(strip.directions(row))));
    for (std::size_t i = 0; i < product.size(); ++i) {
      if (!product[i]) product[i] = Tensor(variables[i].dtype, variables[i].values.shape());
    }
  }
  return products;
}

Products Derivatives::ask_baseline(const Strip& strip) const {
  if (!trial.has_baseline()) return {};
  try {
    const Tensors outputs = trial.ask_baseline(trial.forward());
    const StoredCase* recording = trial.setting.baseline.recording;
    if (recording != nullptr && !recording->hessians.empty() && strip.leading.empty()) {
      return recorded_rows(*recording, strip);
    }
    const Tensors weights = with_signs_of(trial, weights_, trial.outputs(), outputs);
    Products products;
    for (std::size_t row = 0; row < strip.rows.size(); ++row) {
      products.push_back(trial.ask_baseline(question(weights, strip.directions(row))));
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

std::string Derivatives::block_name(const Strip& strip, std::size_t variable) const {
  std::string name;
  for (const Direction& direction : strip.leading) name += variables[direction.variable].name + "/";
  return name + variables[strip.variable].name + "/" + variables[variable].name;
}

Direction Derivatives::unit(std::size_t variable, const std::vector<Index>& entries) const {
  const Variable& moved = variables[variable];
  Tensor values(DType::float64, moved.values.shape());
  for (const Index entry : entries) values.entries<double>()[entry] = 1;
  return {variable, moved.symmetrized(values).cast(moved.dtype)};
}

Direction Derivatives::random_direction(std::size_t variable, Random random) const {
  const Variable& moved = variables[variable];
  random = random.fork(moved.name);
  std::vector<double> values(moved.values.count());
  for (Index entry = 0; entry < std::ssize(values); ++entry) {
    // In 64ths, which every dtype holds.
    const double share = moved.step(entry, 1) > 0 ? std::round(64 * random.away_from_zero()) / 64 : 0;
    values[entry] = moved.twin(entry) < entry ? values[moved.twin(entry)] : share;
  }
  return {variable, Tensor::from_values(moved.dtype, moved.values.shape(), values)};
}

Survey hessian_survey(Trial& trial) {
  const HessianOptions& options = *trial.spec.checks.hessian;
  const auto ones = [&] { return Tensors{Tensor::filled(trial.outputs()[0].dtype(), trial.outputs()[0].shape(), 1)}; };
  Survey survey{{trial, hessian_inputs(trial.spec), options.weighted ? random_cotangents(trial, {}) : ones()}};
  const Derivatives& derivatives = survey.derivatives;
  Index rows = 0;
  for (const Variable& variable : derivatives.variables) rows += row_count(variable, options.batch);
  survey.is_whole = wants_whole_blocks(trial, rows);
  for (std::size_t i = 0; i < derivatives.variables.size(); ++i) {
    if (derivatives.variables[i].values.count() == 0) continue;
    survey.strips.push_back(survey.is_whole ? whole_rows(derivatives, i, options.batch)
                                            : random_rows(derivatives, {}, i, trial.random.fork("hessian")));
  }
  return survey;
}

Survey third_order_survey(Trial& trial) {
  Survey survey{{trial, third_order_inputs(trial.spec), random_cotangents(trial, {})}};
  const Derivatives& derivatives = survey.derivatives;
  const Random random = trial.random.fork("third_order");
  for (std::size_t first = 0; first < derivatives.variables.size(); ++first) {
    const Direction leading = derivatives.random_direction(first, random.fork("leading"));
    for (std::size_t second = 0; second < derivatives.variables.size(); ++second) {
      if (leading.values.count() == 0 || derivatives.variables[second].values.count() == 0) continue;
      survey.strips.push_back(random_rows(derivatives, {leading}, second, random));
    }
  }
  return survey;
}

}  // namespace opvet
