// Runs a graph through the oracles of its ops.

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "graph/decisions.hpp"
#include "graph/freedom.hpp"
#include "oracle/exact_steps.hpp"
#include "oracle/oracle.hpp"
#include "oracle/oracle_rules.hpp"
#include "oracle/stretched_outcomes.hpp"
#include "rounding/allowances.hpp"
#include "tensor/convert.hpp"

namespace opvet {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64,
              "The oracle of float64 and of int64 needs a long double that is wider than double.");

// Equal values round alike, so their errors add up. Every fourth sample therefore gives equal values the same noise.
constexpr int kSamplesPerAlikeSample = 4;

template <class Real>
std::vector<Real> widened(const Tensor& tensor) {
  if constexpr (std::is_same_v<Real, double>) {
    return tensor.values();
  } else {
    if (tensor.dtype() == DType::int64) return {tensor.entries<Index>().begin(), tensor.entries<Index>().end()};
    if (tensor.dtype() == DType::uint64)
      return {tensor.entries<std::uint64_t>().begin(), tensor.entries<std::uint64_t>().end()};
    const Tensor doubles = tensor.cast(DType::float64);
    return {doubles.entries<double>().begin(), doubles.entries<double>().end()};
  }
}

template <class Real>
bool is_same_value(Real a, Real b) {
  return a == b || (std::isnan(a) && std::isnan(b));
}

// Runs a graph that is lowered to oracles: once exactly, then any number of further passes.
template <class Real>
class WideOracle final : public Oracle {
 public:
  // `forced` has the decisions to take in place of the oracle's own.
  WideOracle(Graph graph, const Tensors& inputs, Pass first, const RoundingModel& model, Random random,
             const std::map<ValueId, Tensor>& shown, std::map<ValueId, std::vector<Real>> forced = {})
      : graph_(std::move(graph)),
        inputs_(inputs),
        shown_(shown),
        model_(model),
        random_(random),
        noise_(random.bits()),
        slots_(graph_.values.size()) {
    plan();
    for (const auto& [value, tensor] : shown) slots_[value].shown = widened<Real>(tensor);
    for (auto& [value, decisions] : forced) slots_[value].forced = std::move(decisions);
    for (std::size_t i = 0; i < inputs.size(); ++i) bind_input(graph_.inputs[i], inputs[i], first);
    for (Step& step : steps_) run_exactly(step, first);
    values_ = current_results();
  }

  // Null where the kernel has shown no other decision than the oracle's own.
  std::unique_ptr<Oracle> following_kernel() {
    const auto is_taken_otherwise = [&](const Step& step) {
      const Slot& slot = slots_[step.node->outputs.back()];
      const auto agrees = [](Real shown, Real own) { return std::isnan(shown) || shown == own; };
      return step.decision && !slot.shown.empty() && !std::ranges::equal(slot.shown, slot.exact, agrees);
    };
    if (std::ranges::none_of(steps_, is_taken_otherwise)) return nullptr;
    while (samples_ < kSamples) add_sample();
    return oracle_of({kNoOutcome});
  }

  int most_ways(bool follows) override {
    if (std::ranges::none_of(steps_, [](const Step& step) { return step.decision.has_value(); })) return 1;
    take_outcome({kNoOutcome, follows});
    int most = 1;
    for (const Step& step : steps_) most = std::max(most, step.decision ? step.decision->most_ways : 1);
    return most;
  }

  Tensors values_in(OutcomeId outcome) override {
    take_outcome(outcome);
    return current_results();
  }

  std::unique_ptr<Oracle> oracle_of(OutcomeId outcome) override {
    take_outcome(outcome);
    std::map<ValueId, std::vector<Real>> forced;
    for (const Step& step : steps_) {
      if (step.decision) forced[step.node->outputs.back()] = slots_[step.node->outputs.back()].current();
    }
    return std::make_unique<WideOracle>(graph_, inputs_, Pass::exact, model_, random_, shown_, std::move(forced));
  }

  const Tensors& values() const override { return values_; }

  Tensor rounded_value(std::size_t result) const override {
    Tensor rounded = values_[result].cast(graph_.type_of(graph_.results[result]).dtype);
    const std::vector<Real>& exact = slots_[graph_.results[result]].exact;
    for (std::size_t i = 0; is_wide_integer(rounded.dtype()) && i < exact.size(); ++i) {
      // As a double, the largest value is rounded up to the first one beyond the range.
      if (exact[i] >= lowest_finite(rounded.dtype()) && exact[i] < largest_finite(rounded.dtype()))
        rounded.entries<std::uint64_t>()[i] = bits_of_integer(exact[i]);
    }
    return rounded;
  }

  bool has_wide_integers() const {
    const auto is_wide = [](Real entry) { return std::fabs(entry) >= kLeastWideInteger; };
    for (std::size_t value = 0; value < slots_.size(); ++value) {
      const std::vector<Real>& exact = slots_[value].exact;
      if (!exact.empty() && is_wide_integer(graph_.values[value].type->dtype) && std::ranges::any_of(exact, is_wide))
        return true;
    }
    return false;
  }

  bool is_unrounded(std::size_t result) const override { return !slots_[graph_.results[result]].is_noisy; }
  double own_unit() const override { return std::numeric_limits<Real>::epsilon() / 2; }

  bool has_unbounded_step() const override {
    const auto has_nan = [](const std::vector<Real>& amplitudes) {
      return std::ranges::any_of(amplitudes, [](Real amplitude) { return std::isnan(amplitude); });
    };
    return std::ranges::any_of(slots_, has_nan, &Slot::amplitude) ||
           std::ranges::any_of(steps_, has_nan, &Step::inner_amplitude);
  }

  void add_sample() override {
    ++samples_;
    run_again(Pass::sample);
    squares_.resize(graph_.results.size());
    for (std::size_t i = 0; i < squares_.size(); ++i) {
      const Slot& slot = slots_[graph_.results[i]];
      squares_[i].resize(slot.exact.size());
      if (!slot.is_changed) continue;
      // An integer has no small errors: if rounding changes it at all, it is undecided.
      const bool is_real = is_float(graph_.type_of(graph_.results[i]).dtype);
      for (std::size_t entry = 0; entry < slot.exact.size(); ++entry) {
        const Real deviation = slot.changed[entry] - slot.exact[entry];
        const bool is_same = is_same_value(slot.changed[entry], slot.exact[entry]);
        if (!is_same)
          squares_[i][entry] += is_real && std::isfinite(deviation) ? deviation * deviation : Real(kInfinity);
      }
    }
  }

  Tensor spread(std::size_t result) const override {
    Tensor spread(DType::float64, values_[result].shape());
    std::ranges::transform(squares_.at(result), spread.entries<double>().begin(),
                           [](Real squares) { return static_cast<double>(std::sqrt(squares)); });
    return spread;
  }

  Tensor least_deviation(std::size_t result) const override {
    const std::vector<Real>& own = slots_[graph_.results[result]].amplitude;
    Tensor least = samples_ > 0 ? spread(result) : Tensor(DType::float64, values_[result].shape());
    const std::span entries = least.entries<double>();
    for (std::size_t i = 0; samples_ > 0 && i < entries.size(); ++i) entries[i] /= std::sqrt(kSamples);
    for (std::size_t i = 0; i < own.size(); ++i) {
      const auto last = static_cast<double>(kLeastRmsOfNoise * own[i]);
      entries[i] = std::isnan(last) ? kInfinity : std::max(entries[i], last);
    }
    return least;
  }

  Tensors run_with(Errors errors) override {
    ++samples_;
    run_again(errors == Errors::of_half_types ? Pass::rounded : Pass::sample, errors == Errors::all);
    return current_results();
  }

  std::vector<std::vector<bool>> marked(Mark mark) override {
    constexpr std::array kPasses{Pass::ties, Pass::no_slopes, Pass::conventions, Pass::choices};
    run_again(kPasses.at(static_cast<std::size_t>(mark)));
    std::vector<std::vector<bool>> marks;
    for (const ValueId result : graph_.results) {
      const Slot& slot = slots_[result];
      std::vector<bool>& flags = marks.emplace_back(slot.exact.size());
      for (std::size_t entry = 0; slot.is_changed && entry < flags.size(); ++entry) {
        flags[entry] = !is_same_value(slot.changed[entry], slot.exact[entry]);
      }
    }
    return marks;
  }

 private:
  struct Slot {
    std::vector<Real> exact;
    std::vector<Real> amplitude;     // empty for none
    std::vector<Real> bias;          // likewise
    std::vector<Real> shown;         // a device's values, whose signs or decisions to follow
    std::vector<Real> forced;        // the decisions of the exact pass, where they are given
    std::vector<Real> changed;       // in the current pass, where is_changed
    std::optional<DType> stored_in;  // the half type whose rounding the amplitude stands for
    bool is_changed = false;
    bool is_noisy = false;
    bool is_kept = false;  // after its last reader, as results and decisions are
    const Node* last_reader = nullptr;

    const std::vector<Real>& current() const { return is_changed ? changed : exact; }
  };

  struct Step {
    const Node* node;
    const Op* op;  // null for a constant
    Signature signature;
    std::vector<Shape> shapes;
    Arithmetic arithmetic;
    std::vector<std::vector<Real>*> amplitudes;  // of the outputs' slots
    std::vector<Real> inner_amplitude;
    std::optional<Decision<Real>> decision;
    bool has_neglected_errors = false;
    InputFlags positive_inputs;
  };

  Tensors current_results() const {
    Tensors results;
    for (const ValueId result : graph_.results) {
      Tensor& value = results.emplace_back(DType::float64, graph_.type_of(result).shape);
      std::ranges::copy(slots_[result].current(), value.entries<double>().begin());
    }
    return results;
  }

  void take_outcome(OutcomeId outcome) {
    if (!std::exchange(knows_decisions_, true)) {
      find_exact_decisions();
      kin_ = kin_of_decisions(graph_);
    }
    const std::vector<bool> is_stretched =
        outcome.number >= kFirstStretchedOutcome ? values_summed_into_decisions(graph_) : std::vector<bool>();
    for (Step& step : steps_) {
      if (!step.decision) continue;
      const ValueId output = step.node->outputs.back();
      step.decision->kin = kin_.at(output);
      step.decision->is_stretched = !is_stretched.empty() && is_stretched[output];
      step.decision->begin_outcome(outcome.number, outcome.follows ? slots_[output].shown : std::span<const Real>(),
                                   model_.deviations / std::sqrt(std::max(samples_, 1)));
    }
    run_again(Pass::outcome);
  }

  void plan() {
    const std::vector<bool> is_positive = positive_values(graph_);
    for (const ValueId result : graph_.results) slots_[result].is_kept = true;
    steps_.reserve(graph_.nodes.size());
    for (const Node& node : graph_.nodes) {
      Step& step = steps_.emplace_back(Step{&node, op_of(node), signature_of(graph_, node)});
      for (const ValueId output : node.outputs) {
        step.shapes.push_back(graph_.type_of(output).shape);
        step.amplitudes.push_back(&slots_[output].amplitude);
      }
      if (step.op != nullptr && step.op->decides && step.op->decides(step.signature)) {
        step.decision.emplace();
        slots_[node.outputs.back()].is_kept = true;
      }
      step.arithmetic = model_.arithmetic(working_dtype(graph_, node, step.signature), node.lineage);
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        if (node.inputs[i] == kAbsent) continue;
        slots_[node.inputs[i]].last_reader = &node;
        if (i < step.positive_inputs.size()) step.positive_inputs[i] = is_positive[node.inputs[i]];
      }
    }
  }

  // A kernel may flush a subnormal input to zero, or round its inputs to a narrower compute type.
  void bind_input(ValueId input, const Tensor& tensor, Pass pass) {
    Slot& slot = slots_[input];
    if (slot.last_reader == nullptr && !slot.is_kept) return;
    slot.exact = widened<Real>(tensor);
    if (pass != Pass::exact || !is_float(tensor.dtype()) || (model_.screened_unit && model_.is_native())) return;
    const Arithmetic arithmetic = model_.arithmetic(tensor.dtype());
    const double unit = !arithmetic.tf32 && arithmetic.unit > unit_roundoff(tensor.dtype()) ? arithmetic.unit : 0;
    for (std::size_t i = 0; i < slot.exact.size(); ++i) {
      if (model_.outcome != RangeOutcome::any) slot.exact[i] = arithmetic.limits.applied_to(slot.exact[i]);
      const Real size = std::fabs(slot.exact[i]);
      const Real amplitude = size < arithmetic.tiny && model_.outcome == RangeOutcome::any ? size / 2 : unit * size / 2;
      if (!(amplitude > 0) || std::isinf(size)) continue;
      slot.amplitude.resize(slot.exact.size());
      slot.amplitude[i] = amplitude;
    }
    slot.is_noisy = !slot.amplitude.empty();
  }

  // Into the outputs' `exact` in the first pass, and into their `changed` afterwards.
  void call_oracle(Step& step, Pass pass, bool is_first) {
    const bool is_read =
        std::ranges::any_of(step.node->outputs, [&](ValueId output) { return slots_[output].last_reader != nullptr; });
    OracleCall<Real> call{step.signature,  step.shapes,         pass, step.arithmetic, is_read, noise_, {}, {}, {}, {},
                          step.amplitudes, step.inner_amplitude};
    call.positive_inputs = step.positive_inputs;
    Slot& first_output = slots_[step.node->outputs[0]];
    call.bias = &first_output.bias;
    for (const ValueId input : step.node->inputs) {
      call.in.push_back(input == kAbsent ? std::span<const Real>() : slots_[input].current());
      call.exact_in.push_back(input == kAbsent ? std::span<const Real>() : slots_[input].exact);
    }
    std::vector<std::span<const Real>> anchors;
    for (std::size_t i = 0; i < step.shapes.size(); ++i) {
      Slot& slot = slots_[step.node->outputs[i]];
      std::vector<Real>& target = is_first ? slot.exact : slot.changed;
      target.assign(count_of(step.shapes[i]), 0);
      call.out.emplace_back(target);
      call.exact_out.emplace_back(slot.exact);
      anchors.emplace_back(is_first ? slot.shown : slot.exact);
    }
    if (step.decision) {
      const Slot& slot = slots_[step.node->outputs.back()];
      step.decision->kept = is_first ? slot.forced : slot.exact;
      call.decision = &*step.decision;
    }
    run_oracle(*step.op, call);
    if (step.op->is_sum && is_float(graph_.type_of(step.node->outputs[0]).dtype)) settle_whole_sums(*step.op, call);
    if (call.stored_in && is_half(*call.stored_in)) first_output.stored_in = call.stored_in;
    step.has_neglected_errors |= call.has_neglected_errors;
    if (model_.outcome != RangeOutcome::any && !step.op->exact && is_read) apply_limits(step, call);
    if (!step.op->vectors.empty() && !(is_first && anchors[0].empty())) {
      negate_vectors(step.op->vectors, step.shapes, call.out,
                     opposed_vectors(step.op->vectors, step.shapes, call.out, anchors));
    }
  }

  // A value that becomes zero or infinite is exactly that.
  void apply_limits(const Step& step, OracleCall<Real>& call) const {
    for (std::size_t output = 0; output < call.out.size(); ++output) {
      if (!is_float(graph_.type_of(step.node->outputs[output]).dtype)) continue;
      for (std::size_t i = 0; i < call.out[output].size(); ++i) {
        const Real before = std::exchange(call.out[output][i], step.arithmetic.limits.applied_to(call.out[output][i]));
        if (call.pass == Pass::exact && before != call.out[output][i] && !call.amplitude(output).empty())
          call.amplitude(output)[i] = 0;
      }
    }
  }

  void run_exactly(Step& step, Pass pass) {
    if (step.op == nullptr) {
      slots_[step.node->outputs[0]].exact = widened<Real>(step.node->constant);
      return;
    }
    call_oracle(step, pass, true);
    if (pass != Pass::exact) return;
    const bool is_all_noisy = !step.inner_amplitude.empty() || step.has_neglected_errors ||
                              any_input(step, [](const Slot& slot) { return slot.is_noisy; });
    for (const ValueId output : step.node->outputs) {
      Slot& slot = slots_[output];
      const DType dtype = graph_.type_of(output).dtype;
      if (!step.op->exact && is_float(dtype) && !model_.screened_unit)
        add_range_errors(slot, model_.arithmetic(dtype, step.node->lineage));
      slot.is_noisy = is_all_noisy || !slot.amplitude.empty();
    }
  }

  // A kernel may flush a value below the least normal number, or the low bits of one near it. An intermediate that
  // overflows makes the entries that it reaches undecided.
  static void add_range_errors(Slot& slot, const Arithmetic& arithmetic) {
    for (std::size_t i = 0; i < slot.amplitude.size(); ++i) {
      const Real size = std::fabs(slot.exact[i]);
      if (size * arithmetic.unit < arithmetic.tiny) slot.amplitude[i] += std::min<Real>(size, arithmetic.tiny) / 2;
      if (size > arithmetic.largest && !std::isinf(size) && slot.last_reader != nullptr) slot.amplitude[i] = kNaN;
    }
  }

  template <class Predicate>
  bool any_input(const Step& step, Predicate holds) const {
    return std::ranges::any_of(step.node->inputs,
                               [&](ValueId input) { return input != kAbsent && holds(slots_[input]); });
  }

  void add_noise(Slot& slot) {
    if (slot.amplitude.empty()) return;
    if (!slot.is_changed) slot.changed = slot.exact;
    slot.is_changed = true;
    for (std::size_t i = 0; i < slot.bias.size(); ++i)
      slot.changed[i] += samples_ % 2 == 0 ? slot.bias[i] : -slot.bias[i];
    if (model_.screened_unit) return add_stored_noise(slot);
    const bool is_alike = samples_ % kSamplesPerAlikeSample == 0;
    const auto salt = std::bit_cast<std::uint64_t>(noise_());
    for (std::size_t i = 0; i < slot.changed.size(); ++i) {
      slot.changed[i] +=
          slot.amplitude[i] * (is_alike ? noise_of_value(static_cast<double>(slot.exact[i]), salt) : noise_());
    }
  }

  void add_stored_noise(Slot& slot) {
    for (std::size_t first = 0; first < slot.changed.size(); first += kMostStoredNoise) {
      const double* noise = stored_noise(noise_);
      const std::size_t count = std::min(kMostStoredNoise, slot.changed.size() - first);
      for (std::size_t i = 0; i < count; ++i) slot.changed[first + i] += slot.amplitude[first + i] * noise[i];
    }
  }

  // A sample of a node with exact inputs is its exact value and noise, so a lone product is never computed again.
  bool must_run_again(const Step& step, Pass pass) const {
    if (any_input(step, [](const Slot& slot) { return slot.is_changed; })) return true;
    if (pass == Pass::outcome) return step.decision.has_value();
    return pass == Pass::sample ? !step.inner_amplitude.empty() : step.op->marks;
  }

  // An undecided index or condition is NaN, which few oracles can take.
  bool reads_undecided_integer(const Step& step) const {
    return std::ranges::any_of(step.node->inputs, [&](ValueId input) {
      return input != kAbsent && slots_[input].is_changed && is_integral(graph_.type_of(input).dtype) &&
             std::ranges::any_of(slots_[input].changed, [](Real entry) { return std::isnan(entry); });
    });
  }

  void rerun_step(Step& step, Pass pass) {
    const bool is_undecided = !step.op->takes_undecided && reads_undecided_integer(step);
    if (!is_undecided) call_oracle(step, pass, false);
    for (const ValueId output : step.node->outputs) {
      Slot& slot = slots_[output];
      if (is_undecided) slot.changed.assign(slot.exact.size(), kNaN);
      slot.is_changed = (pass == Pass::sample && !step.decision) ||
                        !std::ranges::equal(slot.changed, slot.exact, is_same_value<Real>);
    }
  }

  static void round_as_stored(Slot& slot) {
    if (!slot.stored_in) return;
    if (!std::exchange(slot.is_changed, true)) slot.changed = slot.exact;
    for (Real& entry : slot.changed) entry = round_to(*slot.stored_in, static_cast<double>(entry));
  }

  void release_inputs(const Step& step) {
    for (const ValueId input : step.node->inputs) {
      if (input == kAbsent) continue;
      Slot& slot = slots_[input];
      if (slot.last_reader == step.node && !slot.is_kept) std::vector<Real>().swap(slot.changed);
    }
  }

  void run_again(Pass pass, bool has_noise_of_half_types = true) {
    for (Slot& slot : slots_) slot.is_changed = false;
    for (const ValueId input : graph_.inputs) {
      if (pass == Pass::sample) add_noise(slots_[input]);
    }
    for (Step& step : steps_) {
      if (step.op == nullptr) continue;
      if (must_run_again(step, pass)) rerun_step(step, pass);
      for (const ValueId output : step.node->outputs) {
        Slot& slot = slots_[output];
        if (pass == Pass::sample && (has_noise_of_half_types || !slot.stored_in)) add_noise(slot);
        if (pass == Pass::rounded) round_as_stored(slot);
      }
      release_inputs(step);
    }
  }

  // Makes each entry NaN that has not come out as in the exact pass, or that a kernel may round here.
  void hide_rounded_entries(ValueId value, bool has_noise) {
    Slot& slot = slots_[value];
    if (!std::exchange(slot.is_changed, true)) slot.changed = slot.exact;
    for (std::size_t i = 0; i < slot.exact.size(); ++i) {
      const auto entry = static_cast<double>(slot.exact[i]);
      const bool is_rounded = slot.stored_in ? round_to(*slot.stored_in, entry) != entry
                                             : has_noise && !slot.amplitude.empty() && slot.amplitude[i] != 0;
      if (is_rounded || slot.changed[i] != slot.exact[i]) slot.changed[i] = kNaN;
    }
  }

  void mark_rounded_outputs(Step& step) {
    const bool knows_its_steps = step.op->has_exact_steps || step.op->is_sum;
    const bool is_real = is_float(graph_.type_of(step.node->outputs[0]).dtype);
    const bool may_be_exact = knows_its_steps || step.op->exact || !is_real;
    if (may_be_exact) rerun_step(step, Pass::exactness);
    for (const ValueId output : step.node->outputs) {
      Slot& slot = slots_[output];
      if (!may_be_exact) slot.changed.assign(slot.exact.size(), kNaN);
      slot.is_changed = true;
      hide_rounded_entries(output, !knows_its_steps);
    }
    // Whichever way a decision goes, its outcome is exact.
    if (step.decision) slots_[step.node->outputs.back()].is_changed = false;
  }

  // Noise stays on an exact step, since a kernel may join it with one that rounds. Only a decision that exact steps
  // alone lead to is the same in all kernels.
  void find_exact_decisions() {
    for (Slot& slot : slots_) slot.is_changed = false;
    for (const ValueId input : graph_.inputs) hide_rounded_entries(input, true);
    for (Step& step : steps_) {
      if (step.op != nullptr) mark_rounded_outputs(step);
      release_inputs(step);
    }
  }

  Graph graph_;
  Tensors inputs_;
  std::map<ValueId, Tensor> shown_;
  RoundingModel model_;
  Random random_;
  Noise noise_;
  int samples_ = 0;
  bool knows_decisions_ = false;
  std::map<ValueId, DecisionKin> kin_;
  std::vector<Slot> slots_;  // by value id
  std::vector<Step> steps_;
  Tensors values_;
  std::vector<std::vector<Real>> squares_;
};

// Null where a double has lost bits of an integer.
template <class Real>
std::unique_ptr<Oracle> start_oracle_in(const Graph& graph, const Tensors& inputs, Pass first,
                                        const RoundingModel& model, Random random,
                                        const std::map<ValueId, Tensor>& shown) {
  auto own = std::make_unique<WideOracle<Real>>(lower_to_oracles(graph, model), inputs, first, model, random, shown);
  if (std::is_same_v<Real, double> && own->has_wide_integers()) return nullptr;
  if (std::unique_ptr<Oracle> following = own->following_kernel()) return following;
  return own;
}

std::unique_ptr<Oracle> start_oracle(const Graph& graph, const Tensors& inputs, Pass first, const RoundingModel& model,
                                     Random random, const std::map<ValueId, Tensor>& shown) {
  std::unique_ptr<Oracle> oracle;
  if (!has_float64(graph)) oracle = start_oracle_in<double>(graph, inputs, first, model, random, shown);
  if (!oracle) oracle = start_oracle_in<long double>(graph, inputs, first, model, random, shown);
  return oracle;
}

}  // namespace

std::unique_ptr<Oracle> Oracle::create(const Graph& graph, const Tensors& inputs, const RoundingModel& model,
                                       Random random, const std::map<ValueId, Tensor>& shown) {
  return start_oracle(graph, inputs, Pass::exact, model, random, shown);
}

Tensors evaluate_exactly(const Graph& graph, const Tensors& inputs) {
  const std::unique_ptr<Oracle> oracle = start_oracle(graph, inputs, Pass::value, {}, Random(0), {});
  Tensors results;
  for (std::size_t i = 0; i < graph.results.size(); ++i)
    results.push_back(oracle->rounded_value(i).cast(graph.type_of(graph.results[i]).dtype));
  return results;
}

}  // namespace opvet
