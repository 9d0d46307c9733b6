// Runs a graph once, and carries the variance of its rounding errors along the paths on which they cannot cancel.
// It frees each value after its last reader, so that a tile stays in the caches.
#include "oracle/bounded_values.hpp"

#include <cmath>
#include <utility>

#include "graph/decisions.hpp"
#include "oracle/error_paths.hpp"
#include "oracle/exact_steps.hpp"
#include "oracle/known_errors.hpp"
#include "oracle/oracle_rules.hpp"

namespace opvet {
namespace {

using Operands = std::vector<std::span<const double>>;

bool adds_errors_only_in_samples(const Node& node) {
  return node.op == "_recomputed" || node.op == "_errors_at_peak" || node.op == "_errors_of_row" ||
         node.op == "_with_error";
}

bool is_sum_of_two(const Node& node) { return node.op == "add" || node.op == "sub"; }

class BoundingPass {
 public:
  BoundingPass(const Graph& graph, const Tensors& inputs, const RoundingModel& model)
      : graph_(graph), model_(model), is_on_path_(values_on_error_paths(graph)), slots_(graph.values.size()) {
    for (std::size_t i = 0; i < inputs.size(); ++i) slots_[graph.inputs[i]].exact = inputs[i];
    for (const ValueId result : graph.results) ++slots_[result].readers_left;
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      for (const ValueId input : node->inputs) {
        if (input != kAbsent) slots_[input].is_read = true;
      }
      if (!is_needed(*node)) continue;
      for (const ValueId input : needed_inputs(*node)) {
        if (input != kAbsent) ++slots_[input].readers_left;
      }
    }
  }

  std::optional<std::vector<BoundedValue>> run() {
    for (const Node& node : graph_.nodes) {
      if (!is_needed(node)) continue;
      run_node(node);
      if (has_wide_integer_) return std::nullopt;
      for (const ValueId input : needed_inputs(node)) {
        if (input != kAbsent && --slots_[input].readers_left == 0) slots_[input] = {};
      }
    }
    std::vector<BoundedValue> results;
    for (const ValueId result : graph_.results) {
      Slot& slot = slots_[result];
      entries_of(result);
      results.push_back({slot.exact, slot.errors.take_least_deviation(slot.exact.shape()), slot.is_noisy});
    }
    return results;
  }

 private:
  struct Slot {
    Tensor exact;  // an input or a constant keeps its dtype until it is read
    KnownErrors errors;
    int readers_left = 0;
    bool is_read = false;   // by any node, needed or not
    bool is_noisy = false;  // false may be wrong, where the errors were not worked out
  };

  bool is_needed(const Node& node) const {
    return std::ranges::any_of(node.outputs, [&](ValueId output) { return slots_[output].readers_left > 0; });
  }

  Arithmetic arithmetic_of(const Node& node, const Signature& signature) const {
    return model_.arithmetic(working_dtype(graph_, node, signature), node.lineage);
  }

  // Whether its output is its first input, with no error worth working out.
  bool is_idle(const Node& node) const {
    if (!repeats_input(graph_, node)) return false;
    return !is_on_path_[node.outputs[0]] || adds_errors_only_in_samples(node) ||
           (node.op == "_jitter" && !node.attrs.flag("stored") &&
            arithmetic_of(node, signature_of(graph_, node)).is_negligible);
  }

  std::span<const ValueId> needed_inputs(const Node& node) const {
    return std::span(node.inputs).first(is_idle(node) ? 1 : node.inputs.size());
  }

  std::span<const double> entries_of(ValueId value) {
    if (value == kAbsent) return {};
    Tensor& exact = slots_[value].exact;
    if (exact.dtype() != DType::float64) {
      exact = exact.cast(DType::float64);
      note_wide_integers(value);
    }
    return exact.entries<double>();
  }

  void note_wide_integers(ValueId value) {
    has_wide_integer_ |= is_wide_integer(graph_.type_of(value).dtype) &&
                         std::ranges::any_of(slots_[value].exact.entries<double>(),
                                             [](double entry) { return std::fabs(entry) >= kLeastWideInteger; });
  }

  // A result that is read again keeps its errors for itself.
  KnownErrors taken_errors(ValueId input) {
    return std::ranges::count(graph_.results, input) > 0 ? KnownErrors() : std::exchange(slots_[input].errors, {});
  }

  void run_node(const Node& node) {
    Slot& slot = slots_[node.outputs[0]];
    if (node.kind == NodeKind::constant) {
      slot.exact = node.constant;
      return;
    }
    const auto is_noisy = [&](ValueId input) { return input != kAbsent && slots_[input].is_noisy; };
    slot.is_noisy = std::ranges::any_of(needed_inputs(node), is_noisy);
    const bool is_same = repeats_input(graph_, node);
    if (is_same) {
      entries_of(node.inputs[0]);
      slot.exact = slots_[node.inputs[0]].exact.reshaped(graph_.type_of(node.outputs[0]).shape);
      if (is_on_path_[node.outputs[0]]) slot.errors = taken_errors(node.inputs[0]);
    }
    if (is_idle(node)) return;
    const Signature signature = signature_of(graph_, node);
    call_oracle(node, signature, is_same);
    for (std::size_t i = 0; !is_same && is_on_path_[node.outputs[0]] && i < node.inputs.size(); ++i) {
      if (carry_of(graph_, node, i) == Carry::none) continue;
      std::vector<double> variance = taken_errors(node.inputs[i]).take_variance();
      if (!variance.empty()) slot.errors.add_variance(carried(node, signature, i, std::move(variance)));
    }
  }

  OracleCall<double> call_of(const Signature& signature, const std::vector<Shape>& shapes, Pass pass,
                             const Arithmetic& arithmetic, const Operands& in, std::vector<std::span<double>> out,
                             std::span<std::vector<double>* const> amplitudes) {
    OracleCall<double> call{signature, shapes, pass, arithmetic, false, noise_, in, {}, in, {}, amplitudes, unused_};
    call.exact_out.assign(out.begin(), out.end());
    call.out = std::move(out);
    unused_bias_.clear();
    call.bias = &unused_bias_;
    return call;
  }

  // With `is_same`, the output already shares the first input's entries.
  void call_oracle(const Node& node, const Signature& signature, bool is_same) {
    Operands in;
    for (const ValueId input : node.inputs) in.push_back(entries_of(input));
    std::vector<Shape> shapes;
    std::vector<std::span<double>> out;
    std::vector<std::vector<double>> amplitudes(node.outputs.size());
    std::vector<std::vector<double>*> places;
    for (const ValueId output : node.outputs) {
      shapes.push_back(graph_.type_of(output).shape);
      if (!is_same) slots_[output].exact = {DType::float64, shapes.back()};
      out.push_back(slots_[output].exact.entries<double>());
      places.push_back(&amplitudes[places.size()]);
    }
    Slot& slot = slots_[node.outputs[0]];
    const Op& op = *op_of(node);
    const Pass pass = is_on_path_[node.outputs[0]] ? Pass::exact : Pass::value;
    OracleCall<double> call = call_of(signature, shapes, pass, arithmetic_of(node, signature), in, out, places);
    call.is_read_later = slot.is_read;
    run_oracle(op, call);
    if (op.is_sum && is_float(graph_.type_of(node.outputs[0]).dtype)) settle_whole_sums(op, call);
    slot.is_noisy |= call.has_neglected_errors || !amplitudes[0].empty();
    slot.errors.add_rounding(std::move(amplitudes[0]));
    for (const ValueId output : node.outputs) note_wide_integers(output);
  }

  // The first output of an op, for other operands than the node's own.
  std::vector<double> applied(const Op& op, const Signature& signature, const Shape& shape, const Operands& in) {
    std::vector<double> out(count_of(shape));
    const std::vector<Shape> shapes{shape};
    const std::array places{&unused_};
    OracleCall<double> call =
        call_of(signature, shapes, Pass::value, model_.arithmetic(DType::float32), in, {out}, places);
    run_oracle(op, call);
    return out;
  }

  // The share of the output's variance that comes from one input's. Its signs mean nothing.
  std::vector<double> carried(const Node& node, const Signature& signature, std::size_t input,
                              std::vector<double> variance) {
    const Carry carry = carry_of(graph_, node, input);
    const Tensor& output = slots_[node.outputs[0]].exact;
    if (carry == Carry::term && is_sum_of_two(node) && std::ssize(variance) == output.count()) return variance;
    if (carry == Carry::divisor) divide_by_squares(variance, entries_of(node.inputs[input]));
    if (carry == Carry::divisor || carry == Carry::power) {
      const Signature of_product{{output.type(), signature.inputs[input]}};
      return applied(*find_op("mul"), of_product, output.shape(), {squares_of(output.entries<double>()), variance});
    }
    std::vector<std::vector<double>> others(node.inputs.size());
    Operands in;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      in.push_back(i == input ? variance : entries_of(node.inputs[i]));
      if (i == input || carry_of(graph_, node, i) == Carry::none) continue;
      in.back() = others[i] = carry == Carry::factor ? squares_of(in.back()) : std::vector<double>(in.back().size());
    }
    return applied(*op_of(node), signature, output.shape(), in);
  }

  const Graph& graph_;
  const RoundingModel& model_;
  std::vector<bool> is_on_path_;  // by value
  std::vector<Slot> slots_;       // likewise
  bool has_wide_integer_ = false;
  // Only samples would read these.
  Noise noise_{0};
  std::vector<double> unused_;
  std::vector<double> unused_bias_;
};

}  // namespace

std::optional<std::vector<BoundedValue>> bounded_values(const Graph& lowered, const Tensors& inputs,
                                                        const RoundingModel& model) {
  const auto is_rounded_here = [&](ValueId result) { return is_float(lowered.type_of(result).dtype); };
  if (has_float64(lowered) || has_decisions(lowered) || std::ranges::any_of(lowered.nodes, has_free_vectors) ||
      model.outcome != RangeOutcome::any || !std::ranges::all_of(lowered.results, is_rounded_here))
    return std::nullopt;
  return BoundingPass(lowered, inputs, model).run();
}

}  // namespace opvet
