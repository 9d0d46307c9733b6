// Every derivative rule against central differences of the order below it.

#include <cmath>
#include <set>

#include "backend/cpu_plugin.hpp"
#include "drawn_case.hpp"
#include "graph/freedom.hpp"
#include "graph/lower.hpp"
#include "oracle/oracle.hpp"
#include "support/elementwise.hpp"
#include "support/formulas.hpp"
#include "support/linalg.hpp"

namespace opvet {
namespace {

// Their derivative by the first input is unknown, and asking for it is an error.
const std::set<std::string> kWithoutFirstSlope{"prim.igamma", "prim.zeta"};

// A case and its derivatives so far. Each order differentiates by the inputs and by all earlier cotangents.
class Derivatives {
 public:
  // Bit i of `outputs` gives output i a cotangent.
  Derivatives(const DrawnCase& drawn, unsigned outputs)
      : op_(*op_of(drawn.graph.nodes[0])), graph_(drawn.graph), inputs_(drawn.inputs) {
    for (std::size_t place = 0; place < inputs_.size(); ++place) {
      const bool has_slope =
          op_.operand(drawn.operands[place]).differentiable && (place > 0 || !kWithoutFirstSlope.contains(op_.name));
      if (has_slope && is_float(inputs_[place].dtype())) wrt_.push_back(place);
      if (op_.needs_of(drawn.signature(), drawn.operands[place]).read >= Structure::symmetric) symmetric_.insert(place);
    }
    const Tensors values = evaluate_exactly(graph_, inputs_);
    std::vector<Shape> shapes;
    for (const Tensor& value : values) shapes.push_back(value.shape());
    graph_.results.clear();
    for (std::size_t i = 0; i < values.size(); ++i) {
      const ValueId output = drawn.graph.results[i];
      if (!op_.vectors.empty()) signs_[output] = values[i];
      if ((outputs >> i & 1U) == 0 || !is_float(values[i].dtype())) continue;
      graph_.results.push_back(output);
      Tensor& cotangent = cotangents_.emplace_back(signed_values(shapes[i], random_.fork(random_.bits())));
      if (op_.vectors.empty() || op_.vectors[i] == Vectors::none) continue;
      const VectorLayout layout(op_.vectors[i], shapes[i]);
      for (Index at = 0; at < cotangent.count(); ++at) {
        const Index vector = (layout.by_rows ? at / layout.length : at) % layout.count;
        if (vector >= paired_vectors(op_.vectors, shapes)) cotangent.entries<double>()[at] = 0;
      }
    }
  }

  // Adds one order, and gives its worst relative error, in the oracle's lowering or in that of the built-in devices.
  double differentiate() {
    const Graph below = graph_;
    const Tensors below_inputs = inputs_;
    ValueIds cotangent_ids;
    for (const Tensor& cotangent : cotangents_) cotangent_ids.push_back(graph_.add_input("w", cotangent.type()));
    ValueIds wrt_ids;
    for (const std::size_t place : wrt_) wrt_ids.push_back(graph_.inputs[place]);
    graph_.results = graph_.add_gradient(below.results, cotangent_ids, wrt_ids);
    inputs_.insert(inputs_.end(), cotangents_.begin(), cotangents_.end());

    const Tensors by_oracle = evaluate(graph_, inputs_);
    const Tensors by_device = evaluate(lower_to_rules(graph_), inputs_);
    double worst = 0;
    for (std::size_t i = 0; i < wrt_.size(); ++i) {
      const Tensor direction = direction_for(wrt_[i]);
      const double expected = slope(below, below_inputs, wrt_[i], direction);
      for (const Tensor& gradient : {by_oracle[i], by_device[i]}) {
        const double error =
            std::fabs(inner(gradient, direction) - expected) / (1 + std::sqrt(inner(gradient, gradient)));
        worst = std::isnan(error) ? kInfinity : std::max(worst, error);
      }
    }

    cotangents_.clear();
    for (const Tensor& gradient : by_oracle) {
      cotangents_.push_back(signed_values(gradient.shape(), random_.fork(random_.bits())));
    }
    for (std::size_t place = below_inputs.size(); place < inputs_.size(); ++place) wrt_.push_back(place);
    return worst;
  }

  const Graph& graph() const { return graph_; }
  bool has_gradient() const { return !wrt_.empty() && !graph_.results.empty(); }

 private:
  static double inner(const Tensor& a, const Tensor& b) {
    const std::span<const double> left = a.entries<double>();
    const std::span<const double> right = b.entries<double>();
    double sum = 0;
    for (std::size_t i = 0; i < left.size(); ++i) sum += left[i] * right[i];
    return sum;
  }

  // An infinity that stays, such as logsumexp of nothing, gives 0.
  static Tensor plus_multiple(const Tensor& x, double factor, const Tensor& y) {
    Tensor sum = x.clone();
    const std::span<double> entries = sum.entries<double>();
    const std::span<const double> others = y.entries<double>();
    for (std::size_t i = 0; i < entries.size(); ++i) {
      entries[i] = std::isinf(entries[i]) && entries[i] == others[i] ? 0 : entries[i] + factor * others[i];
    }
    return sum;
  }

  Tensors evaluate(const Graph& graph, const Tensors& inputs) const {
    if (signs_.empty()) return evaluate_exactly(graph, inputs);
    return Oracle::create(graph, inputs, {}, Random(0), signs_)->values();
  }

  Tensor direction_for(std::size_t place) {
    const Tensor direction = signed_values(inputs_[place].shape(), random_.fork(random_.bits()));
    return symmetric_.contains(place) ? plus_multiple(direction, 1, stack_transpose(direction)) : direction;
  }

  double slope(const Graph& graph, Tensors inputs, std::size_t place, const Tensor& direction) const {
    constexpr double kStep = 0x1p-23;
    const Tensor centre = inputs[place];
    inputs[place] = plus_multiple(centre, kStep, direction);
    const Tensors ahead = evaluate(graph, inputs);
    inputs[place] = plus_multiple(centre, -kStep, direction);
    const Tensors behind = evaluate(graph, inputs);
    double sum = 0;
    for (std::size_t i = 0; i < ahead.size(); ++i) sum += inner(plus_multiple(ahead[i], -1, behind[i]), cotangents_[i]);
    return sum / (2 * kStep);
  }

  const Op& op_;
  Graph graph_;
  Tensors inputs_;
  Tensors cotangents_;  // of the results, for the next order
  std::vector<std::size_t> wrt_;
  std::set<std::size_t> symmetric_;
  std::map<ValueId, Tensor> signs_;
  Random random_{1};
};

constexpr double kAllowedError = 1e-6;

TEST_P(EveryOp, RuleMatchesDifferencesToThirdOrder) {
  const unsigned output_subsets = (1U << op.outputs.size()) - 1;
  unsigned turn = 0;
  for (const DrawnCase& drawn : cases(8 + 4 * output_subsets)) {
    Derivatives derivatives(drawn, 1 + turn++ % output_subsets);
    for (int order = 1; order <= 3; ++order) {
      EXPECT_LT(derivatives.differentiate(), kAllowedError) << "order " << order << " of " << drawn.describe();
    }
  }
}

TEST(EveryPrimitive, RuleMatchesDifferencesToThirdOrder) {
  int checked = 0;
  for (const Op* op : ops_of_tier(OpTier::primitive)) {
    for (std::uint64_t seed = 0; seed < 3; ++seed) {
      Derivatives derivatives(DrawnCase(*op, seed), ~0U);
      if (!derivatives.has_gradient()) continue;
      ++checked;
      for (int order = 1; order <= 3; ++order)
        EXPECT_LT(derivatives.differentiate(), kAllowedError) << "order " << order << " of " << op->name;
    }
  }
  EXPECT_GT(checked, 100);
}

// The example of a primitive has one shape, and its default attributes.
TEST(EveryPrimitive, RuleHoldsForOtherShapesAndAttributes) {
  const auto check = [](const std::string& name, const Attrs& attrs, const Shape& shape = {}) {
    DrawnCase drawn(*find_op(name), 0);
    if (!shape.empty()) drawn.inputs[0] = signed_values(shape, Random(2));
    Graph graph;
    for (const Tensor& input : drawn.inputs) graph.add_input("x", input.type());
    graph.results = graph.add_op(*find_op(name), graph.inputs, attrs);
    drawn.graph = graph;
    Derivatives derivatives(drawn, ~0U);
    for (int order = 1; order <= 3; ++order)
      EXPECT_LT(derivatives.differentiate(), kAllowedError) << "order " << order << " of " << drawn.describe();
  };
  for (const std::string& kind : find_op("prim.bessel")->attrs[0].choices) check("prim.bessel", {{"kind", kind}});
  check("prim.bessel", {{"kind", std::string("scaled_i")}}, {8});
  for (const std::string& family : find_op("prim.polynomial")->attrs[0].choices)
    check("prim.polynomial", {{"family", family}});
  check("prim.igamma", {{"upper", true}});
  check("prim.symmetric", {{"upper", true}});
  check("prim.pinv", {}, {3, 5});
  check("prim.lu", {}, {3, 5});
  check("prim.lu", {{"as_matrix", true}}, {4, 4});
  check("prim.lu", {{"first_row", Index{1}}}, {5, 2});
}

TEST(EveryPrimitive, AnUnknownSlopeIsAnErrorAndNotZero) {
  for (const std::string& name : kWithoutFirstSlope) {
    DrawnCase drawn(*find_op(name), 0);
    Graph& graph = drawn.graph;
    graph.results = graph.add_gradient(graph.results, graph.results, {graph.inputs[0]});
    EXPECT_THROW(evaluate_exactly(graph, drawn.inputs), OpError) << name;
  }
}

TEST_P(EveryOp, RuleNeedsOnlyOpsThatHaveKernels) {
  std::set<std::string> kernels;
  for (const OpvetKernel& kernel : std::span(cpu_plugin()->kernels, cpu_plugin()->kernel_count)) {
    kernels.insert(kernel.name);
  }
  EXPECT_TRUE(kernels.contains(op.name));
  for (const DrawnCase& drawn : cases(2)) {
    Derivatives derivatives(drawn, ~0U);
    for (int order = 1; order <= 3; ++order) {
      derivatives.differentiate();
      for (const Node& node : lower_to_rules(derivatives.graph()).nodes) {
        EXPECT_TRUE(node.kind == NodeKind::constant || kernels.contains(node.op)) << node.op;
      }
    }
  }
}

// eˣ, whose derivative of order `order` is 0.01% too large.
Op flawed_exp(int order) {
  const auto name = [](int flawed) { return "_exp_flawed_at_" + std::to_string(flawed); };
  return elementwise(
      {.name = name(order), .formula = [](const Forward& f) { return exp(f.in[0]); }},
      [=](Var x, Var, Var d) { return d * (order == 1 ? 1.0001 * exp(x) : emit(name(order - 1), {x})); });
}

const std::array kFlawedOps{RegisterOp(flawed_exp(1)), RegisterOp(flawed_exp(2)), RegisterOp(flawed_exp(3))};

TEST(PlantedRule, FailsFromItsOwnOrderOn) {
  for (int flawed = 1; flawed <= 3; ++flawed) {
    Derivatives derivatives(DrawnCase(*find_op(flawed_exp(flawed).name), 0, 0), 1);
    for (int order = 1; order < flawed; ++order) EXPECT_LT(derivatives.differentiate(), kAllowedError);
    EXPECT_GT(derivatives.differentiate(), kAllowedError) << "order " << flawed;
  }
}

}  // namespace
}  // namespace opvet
