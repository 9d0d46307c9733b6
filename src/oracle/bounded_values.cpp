// Runs a graph once, and carries the variance of its rounding errors along the paths on which they cannot cancel.
// It frees each value after its last reader, so that a tile stays in the caches.
#include "oracle/bounded_values.hpp"

#include <cmath>
#include <set>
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
bool is_one_step_of_arithmetic(const Node& node) { return is_sum_of_two(node) || node.op == "mul" || node.op == "div"; }

// Its oracle does not count on zeros in its output.
bool writes_each_entry(const Op& op) {
  static const std::set<std::string_view> kOps{"add", "sub", "mul", "div", "exp", "where", "prim.where"};
  return kOps.contains(op.name);
}

Tensor output_for(const Op& op, const Shape& shape) {
  return writes_each_entry(op) ? unwritten_doubles(shape) : Tensor(DType::float64, shape);
}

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

  std::optional<BoundedRun> run(const ValueIds& kept) {
    for (const ValueId value : kept) ++slots_[value].readers_left;
    for (const Node& node : graph_.nodes) {
      if (!is_needed(node)) continue;
      run_node(node);
      if (has_wide_integer_) return std::nullopt;
      for (const ValueId input : needed_inputs(node)) {
        if (input != kAbsent && --slots_[input].readers_left == 0) slots_[input] = {};
      }
    }
    BoundedRun run;
    for (const ValueId result : graph_.results) {
      Slot& slot = slots_[result];
      entries_of(result);
      run.results.push_back({slot.exact, slot.errors.take_least_deviation(slot.exact), slot.is_noisy});
    }
    for (const ValueId value : kept) run.kept.push_back(slots_[value].exact);
    return run;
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
    const std::optional<double> share =
        is_on_path_[node.outputs[0]] ? relative_rounding(node, signature) : std::nullopt;
    if (!is_same || !share) call_oracle(node, signature, is_same, is_on_path_[node.outputs[0]] && !share);
    if (share) slot.errors.add_relative_rounding(*share);
    slot.is_noisy |= share.has_value();
    for (std::size_t i = 0; !is_same && is_on_path_[node.outputs[0]] && i < node.inputs.size(); ++i) {
      if (carry_of(graph_, node, i) == Carry::none) continue;
      KnownErrors errors = taken_errors(node.inputs[i]);
      if (node.op == "mul" || node.op == "div") slot.errors.take_relative_errors_of(errors);
      if (Tensor variance = errors.take_variance(slots_[node.inputs[i]].exact))
        slot.errors.add_variance(carried(node, signature, i, std::move(variance)));
    }
  }

  // For the commonest nodes: the share of each entry that the amplitude of their oracle has at least. In float16 that
  // would miss the errors of subnormal numbers.
  std::optional<double> relative_rounding(const Node& node, const Signature& signature) const {
    const DType dtype = graph_.type_of(node.outputs[0]).dtype;
    if (node.op == "_stored" && may_flush_subnormals(dtype)) return unit_roundoff(dtype) / 2;
    if (!is_one_step_of_arithmetic(node) || !is_float(dtype)) return std::nullopt;
    const Arithmetic arithmetic = arithmetic_of(node, signature);
    return arithmetic.is_negligible ? 0 : arithmetic.unit;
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
  void call_oracle(const Node& node, const Signature& signature, bool is_same, bool wants_errors) {
    const Op& op = *op_of(node);
    Operands in;
    for (const ValueId input : node.inputs) in.push_back(entries_of(input));
    std::vector<Shape> shapes;
    std::vector<std::span<double>> out;
    std::vector<std::vector<double>> amplitudes(node.outputs.size());
    std::vector<std::vector<double>*> places;
    for (const ValueId output : node.outputs) {
      shapes.push_back(graph_.type_of(output).shape);
      if (!is_same) slots_[output].exact = output_for(op, shapes.back());
      out.push_back(slots_[output].exact.entries<double>());
      places.push_back(&amplitudes[places.size()]);
    }
    Slot& slot = slots_[node.outputs[0]];
    const Pass pass = wants_errors ? Pass::exact : Pass::value;
    OracleCall<double> call = call_of(signature, shapes, pass, arithmetic_of(node, signature), in, out, places);
    call.is_read_later = slot.is_read;
    run_oracle(op, call);
    if (op.is_sum && is_float(graph_.type_of(node.outputs[0]).dtype)) settle_whole_sums(op, call);
    slot.is_noisy |= call.has_neglected_errors || !amplitudes[0].empty();
    slot.errors.add_rounding(std::move(amplitudes[0]));
    for (const ValueId output : node.outputs) note_wide_integers(output);
  }

  // The first output of an op, for other operands than the node's own.
  Tensor applied(const Op& op, const Signature& signature, const Shape& shape, const Operands& in) {
    Tensor out = output_for(op, shape);
    const std::vector<Shape> shapes{shape};
    const std::array places{&unused_};
    OracleCall<double> call =
        call_of(signature, shapes, Pass::value, model_.arithmetic(DType::float32), in, {out.entries<double>()}, places);
    run_oracle(op, call);
    return out;
  }

  // The share of the output's variance that comes from one input's.
  Tensor carried(const Node& node, const Signature& signature, std::size_t input, Tensor variance) {
    const Carry carry = carry_of(graph_, node, input);
    const Tensor& output = slots_[node.outputs[0]].exact;
    const bool is_whole = variance.count() == output.count();
    if (carry == Carry::term && is_sum_of_two(node) && is_whole) return variance;
    if (carry == Carry::divisor) divide_by_squares(variance, slots_[node.inputs[input]].exact);
    if ((carry == Carry::divisor || carry == Carry::power) && !is_whole) {
      const Signature of_product{{output.type(), signature.inputs[input]}};
      return applied(*find_op("mul"), of_product, output.shape(),
                     {squares_of(output).entries<double>(), variance.entries<double>()});
    }
    if (carry == Carry::divisor || carry == Carry::power) {
      multiply_by_squares(variance, output);
      return variance;
    }
    if (is_one_step_of_arithmetic(node) && is_whole && spreads_in_runs(signature.shape(1 - input), output.shape())) {
      (node.op == "mul" ? multiply_by_squares : divide_by_squares)(variance, slots_[node.inputs[1 - input]].exact);
      return variance;
    }
    return carried_by_own_op(node, signature, input, variance);
  }

  Tensor carried_by_own_op(const Node& node, const Signature& signature, std::size_t input, const Tensor& variance) {
    const bool is_factor = carry_of(graph_, node, input) == Carry::factor;
    Tensors others(node.inputs.size());
    Operands in;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      in.push_back(i == input ? variance.entries<double>() : entries_of(node.inputs[i]));
      if (i == input || carry_of(graph_, node, i) == Carry::none) continue;
      const Tensor& other = slots_[node.inputs[i]].exact;
      others[i] = is_factor ? squares_of(other) : Tensor(DType::float64, other.shape());
      in.back() = others[i].entries<double>();
    }
    Tensor result = applied(*op_of(node), signature, graph_.type_of(node.outputs[0]).shape, in);
    if (node.op == "sub" || node.op == "neg") drop_signs(result);
    return result;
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

std::optional<BoundedRun> bounded_run(const Graph& lowered, const Tensors& inputs, const RoundingModel& model,
                                      const ValueIds& kept) {
  const auto is_rounded_here = [&](ValueId result) { return is_float(lowered.type_of(result).dtype); };
  if (has_float64(lowered) || has_decisions(lowered) || std::ranges::any_of(lowered.nodes, has_free_vectors) ||
      model.outcome != RangeOutcome::any || !std::ranges::all_of(lowered.results, is_rounded_here))
    return std::nullopt;
  return BoundingPass(lowered, inputs, model).run(kept);
}

}  // namespace opvet
