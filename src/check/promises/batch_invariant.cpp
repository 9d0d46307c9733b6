#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "check/guards/repeat_guards.hpp"
#include "check/promises/promises.hpp"
#include "check/promises/rows.hpp"
#include "graph/validate.hpp"

namespace opvet {
namespace {

// Kernels change their blocks and splits at up to some hundreds of rows.
constexpr Index kRowsOfLargeBatch = 320;
// Of the inputs of that batch, and of one that is twice the case's.
constexpr Index kMostEntriesOfLargeBatch = Index{1} << 19;
constexpr Index kMostEntriesOfDoubledBatch = Index{1} << 24;
// Results that differ by more than this share of their rms are not those of the same rows.
constexpr double kShareOfOtherFunction = 0.05;

struct Batch {
  std::string text;  // completes "other bits …"
  std::vector<Index> rows;
};

std::vector<Batch> batches_of(Index count, Index entries_of_row) {
  const auto from = [count](Index first, Index length) {
    std::vector<Index> rows(length);
    for (Index i = 0; i < length; ++i) rows[i] = (first + i) % count;
    return rows;
  };
  const auto of_length = [&](Index first, Index length) {
    return Batch{fmt::format("in a batch of {} rows than in one of {}", length, count), from(first, length)};
  };
  std::vector<Batch> batches;
  if (count > 1) {
    batches.push_back({fmt::format("for the last row alone than in a batch of {}", count), from(count - 1, 1)});
    batches.push_back({"with each row in the next place", from(count - 1, count)});
    batches.push_back(
        {"for the first row among copies of itself than among the other rows", std::vector<Index>(count)});
  }
  if (count > 3) batches.push_back(of_length(count / 2, count / 2));
  if (2 * count * entries_of_row <= kMostEntriesOfDoubledBatch) batches.push_back(of_length(0, 2 * count));
  if (2 * count < kRowsOfLargeBatch && kRowsOfLargeBatch * entries_of_row <= kMostEntriesOfLargeBatch)
    batches.push_back(of_length(0, kRowsOfLargeBatch));
  return batches;
}

// The same ops on inputs of other shapes. Throws OpError.
Graph graph_for(const Graph& graph, const Tensors& inputs) {
  Graph other = graph;
  for (std::size_t i = 0; i < inputs.size(); ++i) other.values[graph.inputs[i]].type = inputs[i].type();
  for (const Node& node : other.nodes) {
    if (node.kind == NodeKind::constant) continue;
    const Op* op = op_of(node);
    const auto types = op != nullptr ? infer_outputs(*op, signature_of(other, node)) : std::vector<TensorType>();
    for (std::size_t i = 0; i < node.outputs.size(); ++i)
      other.values[node.outputs[i]].type = op != nullptr ? std::optional(types[i]) : std::nullopt;
  }
  return other;
}

bool is_near(const Tensor& actual, const Tensor& expected) {
  if (!actual || !same_shape(actual.shape(), expected.shape())) return false;
  const std::vector<double> got = actual.values();
  const std::vector<double> wanted = expected.values();
  long double errors = 0;
  long double squares = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const long double error = got[i] - wanted[i];
    if (!std::isfinite(error)) continue;
    errors += error * error;
    squares += static_cast<long double>(wanted[i]) * wanted[i];
  }
  return errors <= kShareOfOtherFunction * kShareOfOtherFunction * squares;
}

class BatchGuard {
 public:
  explicit BatchGuard(Trial& trial) : trial_(trial), whole_(trial.forward()), first_(trial.outputs()) {
    if (is_packed(whole_.inputs)) return;
    whole_.inputs = packed(whole_.inputs);
    first_ = run_like(trial, whole_, first_);
  }

  Verdicts judge() {
    for (const Rows& rows : rows_of(trial_)) {
      Index entries_of_row = 0;
      for (const auto& [input, axis] : rows.input_axes) entries_of_row += whole_.inputs[input].count() / rows.count;
      for (const Batch& batch : batches_of(rows.count, entries_of_row)) {
        Verdicts verdicts = try_batch(rows, batch);
        if (!verdicts.empty()) return verdicts;
      }
    }
    if (has_compared_) return {};
    return {verdict_of(Status::inconclusive,
                       "batch_invariant: no axis is known along which the kernel takes other rows, each on its own")};
  }

 private:
  Verdicts try_batch(const Rows& rows, const Batch& batch) {
    Computation other{.is_user_op = whole_.is_user_op, .inputs = whole_.inputs};
    for (const auto& [input, axis] : rows.input_axes)
      other.inputs[input] = with_rows(other.inputs[input], axis, rows.count, batch.rows);
    try {
      other.graph = graph_for(whole_.graph, other.inputs);
      if (breach_of(trial_.spec.contract, other.graph) || !reference_agrees(rows, batch, other)) return {};
      const Tensors results = run_like(trial_, other, first_);
      for (const auto& [result, axis] : rows.result_axes) {
        const Tensor expected = with_rows(first_[result], axis, rows.count, batch.rows);
        // The case's own bounds on its sizes may leave that length out.
        if (trial_.spec.named_sizes && std::ssize(batch.rows) != rows.count && !is_near(results[result], expected))
          return {};
        const CheckResult verdict = compare_bits(results[result], expected, "the same row in the case's batch");
        if (is_failure(verdict.status)) {
          return guard_failure(verdict, whole_.result_name(result), Guard::batch_dependent,
                               fmt::format("along axis {}, it has other bits {}", axis, batch.text));
        }
      }
      has_compared_ |= std::ssize(batch.rows) != rows.count;
    } catch (const DeviceFailure& failure) {
      // These inputs are not the case's, so the kernel and the reference may refuse them.
      if (failure.fault != Fault::exception && failure.fault != Fault::unsupported) throw;
    } catch (const OpError&) {
      // And so may an op whose attributes hold a size.
    }
    return {};
  }

  // A trace holds only for its own shapes: the reference may divide by the number of rows, or get it as an argument.
  bool reference_agrees(const Rows& rows, const Batch& batch, const Computation& other) {
    Device* reference = trial_.has_baseline() ? trial_.setting.baseline.device : trial_.setting.traced_baseline;
    if (reference == nullptr || !whole_.is_user_op) return true;
    if (of_reference_.empty()) of_reference_ = reference->run(graph_for(whole_.graph, whole_.inputs), whole_.inputs);
    const Tensors results = reference->run(other.graph, other.inputs);
    return std::ranges::all_of(rows.result_axes, [&](const auto& cut) {
      const Tensor before = of_reference_[cut.first].reshaped(first_[cut.first].shape());
      return is_near(results[cut.first], with_rows(before, cut.second, rows.count, batch.rows));
    });
  }

  Trial& trial_;
  Computation whole_;
  Tensors first_;
  Tensors of_reference_;
  bool has_compared_ = false;  // in a batch of another length
};

}  // namespace

Verdicts check_batch_invariant(Trial& trial) {
  const auto is_empty = [](const Tensor& tensor) { return tensor.count() == 0; };
  if (!trial.spec.contract.batch_invariant || trial.setting.tested.recording != nullptr ||
      std::ranges::any_of(trial.inputs(), is_empty) || std::ranges::any_of(trial.outputs(), is_empty))
    return {};
  return BatchGuard(trial).judge();
}

}  // namespace opvet
