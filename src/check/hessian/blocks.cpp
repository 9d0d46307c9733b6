#include "check/hessian/blocks.hpp"

#include <algorithm>

#include "check/derivative/slopes.hpp"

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
        sources_(expected_blocks()) {
    for (std::size_t i = 0; i < actual_.size(); ++i) claimed_.push_back({actual_[i], variables_[i].dtype});
  }

  std::vector<JudgedBlock> judge() {
    const DerivativeJudge judge(claimed_, sources_, options_.bound, trial_.spec.rounding.leniency);
    // No higher derivative is agreed at a kink or a tie.
    judge.compare([&](const Comparer& comparer, const Expected& expected, const Comparison& first) {
      const std::vector<bool> ties = sources_.estimate().marked(Mark::tie, comparer.result);
      return std::ranges::count(ties, true) > 0 ? comparer(actual_[comparer.result], expected, ties) : first;
    });
    const std::optional<Effort> effort = judge.effort_of_differences();
    std::vector<Resolved> resolved(claimed_.size(), Resolved::only_zeros);
    try {
      if (effort) resolved = add_differences(*effort);
    } catch (const OutOfTime& slow) {
      for (ClaimedDerivative& block : claimed_) {
        if (effort == Effort::resolve) block.verdict.add(verdict_of(Status::inconclusive, slow.what()));
      }
    }
    std::vector<JudgedBlock> judged;
    for (std::size_t i = 0; i < claimed_.size(); ++i) {
      judged.push_back({.verdict = claimed_[i].verdict,
                        .expected = claimed_[i].expected ? claimed_[i].expected : actual_[i],
                        .is_unresolved = effort == Effort::resolve && resolved[i] == Resolved::nothing});
    }
    return judged;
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

  std::vector<Resolved> add_differences(Effort effort) {
    const auto has_failed = [](const ClaimedDerivative& block) { return block.verdict.has_failed(); };
    if (std::ranges::all_of(claimed_, has_failed)) return std::vector(claimed_.size(), Resolved::only_zeros);
    Differencer differencer(trial_, derivatives_.computation(row_set_.leading));
    if (!differencer) return std::vector(claimed_.size(), Resolved::nothing);
    ProductDirections directions{variables_[row_set_.variable], row_set_.last, options_.delta, {}, variables_.size()};
    for (const Variable& variable : variables_)
      directions.results.push_back({directions.results.size(), variable.values.shape(), &variable});
    return judge_by_slopes(claimed_, directions, differencer, sources_.estimate(), effort,
                           options_.is_whole ? Patience::limited : Patience::unlimited);
  }

  const Derivatives& derivatives_;
  Trial& trial_;
  const std::vector<Variable>& variables_;
  const ProductRows& row_set_;
  const BlockOptions& options_;
  Products products_;
  Tensors actual_;  // by variable
  ExpectedValues sources_;
  std::vector<ClaimedDerivative> claimed_;
};

}  // namespace

std::vector<JudgedBlock> judge_blocks(const Derivatives& derivatives, const ProductRows& row_set,
                                      const BlockOptions& options) {
  return BlockJudge(derivatives, row_set, options).judge();
}

}  // namespace opvet
