#include "check/hessian/blocks.hpp"

#include <algorithm>

#include "check/compare/compare.hpp"
#include "check/hessian/slopes.hpp"

namespace opvet {
namespace {

class BlockJudge {
 public:
  BlockJudge(const Derivatives& derivatives, const ProductRows& row_set, const BlockOptions& options)
      : derivatives_(derivatives),
        trial_(derivatives.trial),
        variables_(derivatives.variables),
        row_set_(row_set),
        options_(options),
        products_(derivatives.run(row_set)),
        actual_(blocks_of(products_)),
        sources_(expected_blocks()),
        tolerances_(variables_.size()) {
    for (const Tensor& block : actual_) judged_.push_back({.expected = block});
  }

  std::vector<JudgedBlock> judge() {
    // Differences use the allowed error too. A comparison with the estimate takes as many samples as that needs, and
    // without one, all are taken.
    if (!options_.bound && !sources_.uses_estimate()) sources_.estimate().complete();
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      for (const Expected& expected : sources_.of(i)) compare(i, expected);
      if (tolerances_[i]) continue;
      tolerances_[i] = options_.bound ? explicit_allowance(actual_[i], *options_.bound)
                                      : sources_.estimate().allowed(i, Estimate::Allowance::likely);
    }
    bool is_settled = true;
    bool is_defined = true;
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      is_settled &= sources_.settles_derivative(i);
      is_defined &= sources_.defines_derivative(i);
    }
    try {
      if (!is_defined) add_differences(is_settled ? Effort::confirm : Effort::resolve);
    } catch (const OutOfTime& slow) {
      for (JudgedBlock& block : judged_) {
        if (!is_settled) block.verdict.add(verdict_of(Status::inconclusive, slow.what()));
      }
    }
    return std::move(judged_);
  }

 private:
  Tensors blocks_of(const Products& products) const {
    Tensors blocks;
    for (std::size_t i = 0; i < variables_.size(); ++i) blocks.push_back(derivatives_.block(products, i));
    return blocks;
  }

  ExpectedValues expected_blocks() {
    const auto from_file = [&](const StoredCase& file) {
      std::vector<Expected> stored;
      for (std::size_t i = 0; options_.is_whole && i < variables_.size(); ++i)
        stored.push_back(rounded_values(stored_block(file, i)));
      return stored;
    };
    const auto from_baseline = [&] {
      const Products products = derivatives_.run_baseline(row_set_);
      std::vector<Expected> given;
      for (const Tensor& block : products.empty() ? Tensors() : blocks_of(products))
        given.push_back({block, variables_[given.size()].dtype});
      return given;
    };
    const int order = 2 + static_cast<int>(row_set_.leading.size());
    return {
        trial_, order, {from_file, from_baseline, [&](const Tensors& /*from_file*/) { return estimate_of_rows(); }}};
  }

  std::unique_ptr<Estimate> estimate_of_rows() {
    std::vector<std::shared_ptr<Estimate>> rows;
    for (std::size_t row = 0; row < row_set_.last.size(); ++row) {
      const auto make = [this, row] {
        return estimate_of(trial_, derivatives_.computation(row_set_.directions(row)), products_[row]);
      };
      rows.push_back(compact_estimate(make, variables_.size()));
    }
    return combined_estimate(std::move(rows), [this](const Tensors& parts, std::size_t variable) {
      return derivatives_.stacked(parts, variable);
    });
  }

  // For symmetric inputs, a file may hold any block that acts alike on symmetric directions.
  Tensor stored_block(const StoredCase& file, std::size_t i) const {
    Tensor stored = find_tensor(file.hessians, derivatives_.block_name(row_set_, i));
    const Variable& moved = variables_[row_set_.variable];
    if (!stored || stored.shape() != actual_[i].shape() || stored.shape()[0] != moved.values.count()) return stored;
    const std::vector<double> values = stored.values();
    const Index width = stored.shape()[1];
    std::vector<double> mean(values.size());
    for (Index entry = 0; entry < stored.count(); ++entry) {
      const auto pair = [&](Index row) {
        const Index column = entry % width;
        return values[row * width + column] / 2 + values[row * width + variables_[i].mirror(column)] / 2;
      };
      mean[entry] = pair(entry / width) / 2 + pair(moved.mirror(entry / width)) / 2;
    }
    return Tensor::from_values(stored.dtype(), stored.shape(), mean);
  }

  // No higher derivative is agreed at a kink or a tie.
  void compare(std::size_t i, const Expected& expected) {
    const Comparer comparer{sources_.estimate(), i, variables_[i].dtype, options_.bound};
    Comparison comparison = comparer(actual_[i], expected);
    if (!comparison.mismatches.empty()) {
      const std::vector<bool> ties = sources_.estimate().marked(Mark::tie, i);
      if (std::ranges::count(ties, true) > 0) comparison = comparer(actual_[i], expected, ties);
    }
    if (comparison.allowed) {
      tolerances_[i] = comparison.allowed;
      judged_[i].expected = expected.values.reshaped(actual_[i].shape());
    }
    judged_[i].verdict.add(comparison.verdict);
  }

  // Each entry of each gradient gets a slot, which it shares with its mirror. Gives each variable's first slot.
  std::vector<Index> project_on_entries(Differencer& differencer) const {
    std::vector<Index> firsts{0};
    Tensors weights;
    Tensors slots;
    for (const Variable& variable : variables_) {
      const std::span weight = weights.emplace_back(DType::float64, variable.values.shape()).entries<double>();
      const std::span slot = slots.emplace_back(DType::int64, variable.values.shape()).entries<Index>();
      for (Index entry = 0; entry < variable.values.count(); ++entry) {
        weight[entry] = variable.mirror(entry) == entry ? 1 : 0.5;
        slot[entry] = firsts.back() + std::min(entry, variable.mirror(entry));
      }
      firsts.push_back(firsts.back() + variable.values.count());
    }
    differencer.project(weights, slots, firsts.back());
    return firsts;
  }

  void add_differences(Effort effort) {
    if (std::ranges::all_of(judged_, [](const JudgedBlock& block) { return block.verdict.has_failed(); })) return;
    Differencer differencer(trial_, derivatives_.computation(row_set_.leading));
    if (!differencer) {
      for (JudgedBlock& block : judged_) block.is_unresolved = effort == Effort::resolve;
      return;
    }
    const std::vector<Index> firsts = project_on_entries(differencer);
    std::vector<Line> lines;
    std::vector<double> steps(row_set_.last.size());
    for (std::size_t row = 0; row < steps.size(); ++row) {
      lines.push_back(line_along(variables_[row_set_.variable], row_set_.last[row], differencer.relative_step(),
                                 options_.delta, steps[row]));
      lines.back().group = static_cast<Index>(row);
    }
    std::vector<Claim> claims;
    std::vector<std::size_t> first_claims{0};
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      const Index width = variables_[i].values.count();
      for (Index entry = 0; entry < actual_[i].count() && !judged_[i].verdict.has_failed(); ++entry) {
        const double step = steps[entry / width];
        const double tolerance = tolerances_[i].entries<double>()[entry];
        if (step == 0 || !std::isfinite(tolerance) || variables_[i].mirror(entry % width) < entry % width) continue;
        claims.push_back({static_cast<std::size_t>(entry / width), firsts[i] + entry % width,
                          step * actual_[i].entries<double>()[entry], step * tolerance});
      }
      first_claims.push_back(claims.size());
    }
    const std::vector<Slope> slopes =
        differencer.measure(lines, claims, effort, options_.is_whole ? Patience::limited : Patience::unlimited);
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      if (judged_[i].verdict.has_failed()) continue;
      const auto part = [&](const auto& all) {
        return std::span(all).subspan(first_claims[i], first_claims[i + 1] - first_claims[i]);
      };
      add_slopes(i, {part(claims), part(slopes), steps, firsts[i], differencer.source()}, effort);
    }
  }

  // The differences of one block.
  struct Measured {
    std::span<const Claim> claims;
    std::span<const Slope> slopes;
    const std::vector<double>& steps;  // by row
    Index first_slot;
    std::string source;
  };

  void add_slopes(std::size_t i, const Measured& measured, Effort effort) {
    Tensor expected = actual_[i].clone();
    Tensor allowed = Tensor::filled(DType::float64, expected.shape(), kInfinity);
    bool sees_something = false;
    bool is_zero = true;
    for (std::size_t k = 0; k < measured.claims.size(); ++k) {
      const Claim& claim = measured.claims[k];
      const Slope& slope = measured.slopes[k];
      is_zero &= slope.change == 0;
      if (!slope.supports(claim) && !slope.refutes(claim)) continue;
      sees_something |= std::fabs(slope.change) > slope.error + claim.tolerance;
      const Index entry = static_cast<Index>(claim.line) * expected.shape()[1] + claim.slot - measured.first_slot;
      expected.entries<double>()[entry] = slope.change / measured.steps[claim.line];
      allowed.entries<double>()[entry] = (slope.error + claim.tolerance) / measured.steps[claim.line];
    }
    CheckResult verdict = verdict_on_slopes(actual_[i], expected, allowed, sources_.estimate(), i, effort);
    verdict.source = measured.source;
    if (effort == Effort::resolve || is_failure(verdict.status)) judged_[i].expected = expected;
    judged_[i].is_unresolved = effort == Effort::resolve && !sees_something && !is_zero;
    judged_[i].verdict.add(verdict);
  }

  const Derivatives& derivatives_;
  Trial& trial_;
  const std::vector<Variable>& variables_;
  const ProductRows& row_set_;
  const BlockOptions& options_;
  Products products_;
  Tensors actual_;  // by variable
  ExpectedValues sources_;
  Tensors tolerances_;
  std::vector<JudgedBlock> judged_;
};

}  // namespace

std::vector<JudgedBlock> judge_blocks(const Derivatives& derivatives, const ProductRows& row_set,
                                      const BlockOptions& options) {
  return BlockJudge(derivatives, row_set, options).judge();
}

}  // namespace opvet
