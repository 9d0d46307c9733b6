#include "check/trial/variables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "check/trial/wide_run.hpp"
#include "graph/reverse.hpp"

namespace opvet {
namespace {

// Most poles and kinks lie at zero, so a small entry among large ones must stay well on its own side.
constexpr double kStepsToZero = 64;
// Differences take up to two steps, of up to 1.5 times this one, and ops bend sharply near the edge of their domain.
constexpr double kStepsToDomainEdge = 16;
// A step must span 64 roundings of a float64 entry, and stay normal when it is shortened.
constexpr double kLeastRelativeStep = 0x1p-46;
constexpr double kLeastStep = 0x1p-1000;

// Why the input has no gradient; empty if it has one.
std::string gradient_obstacle(const Case& spec, const Graph& graph, std::size_t place) {
  const ValueId input = graph.inputs[place];
  if (!is_float(graph.type_of(input).dtype)) return fmt::format("it is {}", name_of(graph.type_of(input).dtype));
  const auto recipe = std::ranges::find(spec.inputs, graph.name_of(input), &InputRecipe::name);
  if (recipe != spec.inputs.end() && !recipe->is_differentiable) return R"(it has "differentiable": false)";
  const std::vector<bool> reached = depends_on(graph, {input});
  for (const Node& node : graph.nodes) {
    const Op* op = op_of(node);
    for (std::size_t i = 0; op != nullptr && i < node.inputs.size(); ++i) {
      const Operand& operand = op->operand(i);
      if (node.inputs[i] != kAbsent && reached[node.inputs[i]] && !operand.differentiable && !op->hides_slope) {
        return fmt::format("{} gives none to its {}", node.op, operand.name);
      }
    }
  }
  return {};
}

double power_of_two_below(double value) {
  constexpr auto kExponentBits = std::bit_cast<std::uint64_t>(kInfinity);
  if (value > 0 && std::isnormal(value))
    return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & kExponentBits);
  return value > 0 && std::isfinite(value) ? std::ldexp(1.0, std::ilogb(value)) : 0;
}

}  // namespace

double in_few_bits(double share) {
  constexpr double kParts = 64;
  return std::round(kParts * share) / kParts;
}

Places differentiable_inputs(const Case& spec, const std::vector<std::string>& names) {
  const Graph graph = pruned(spec.graph_with_rules());
  Places places;
  for (std::size_t place = 0; names.empty() && place < spec.graph.inputs.size(); ++place) {
    if (gradient_obstacle(spec, graph, place).empty()) places.push_back(place);
  }
  for (const std::string& name : names) {
    const std::size_t place = places.emplace_back(spec.graph.find_input(name).value());
    const std::string obstacle = gradient_obstacle(spec, graph, place);
    if (!obstacle.empty())
      throw OpError(ErrorKind::no_gradient, "/checks", fmt::format("{} has no gradient: {}", name, obstacle));
  }
  return places;
}

bool reaches(const Graph& graph, std::size_t input, const ValueIds& results) {
  const std::vector<bool> reached = depends_on(graph, {graph.inputs[input]});
  return std::ranges::any_of(results, [&](ValueId result) { return reached[result]; });
}

Variable::Variable(const Trial& trial, std::size_t place)
    : place(place),
      name(trial.spec.graph.name_of(trial.spec.graph.inputs[place])),
      values(trial.inputs()[place].cast(DType::float64)),
      dtype(trial.inputs()[place].dtype()),
      scale_(root_mean_square(values)) {
  if (scale_ == 0) scale_ = 1;
  const Graph& graph = trial.spec.graph_with_rules();
  for (const Node& node : graph.nodes) {
    for (std::size_t i = 0; op_of(node) != nullptr && i < node.inputs.size(); ++i) {
      if (node.inputs[i] != graph.inputs[place]) continue;
      const Interval own = op_of(node)->operand(i).domain;
      domain_ = {std::max(domain_.low, own.low), std::min(domain_.high, own.high)};
      is_symmetric_ |= op_of(node)->needs_of(signature_of(graph, node), i).read >= Structure::symmetric;
    }
  }
}

Index Variable::mirror(Index entry) const {
  if (!is_symmetric_) return entry;
  const Index n = values.shape().back();
  return entry + (entry % n - entry / n % n) * (n - 1);
}

Tensor Variable::symmetrized(const Tensor& gradient) const {
  if (!is_symmetric_ || gradient.count() != values.count()) return gradient;
  Tensor mean(DType::float64, gradient.shape());
  const std::span entries = gradient.entries<double>();
  for (Index i = 0; i < mean.count(); ++i) mean.entries<double>()[i] = entries[i] / 2 + entries[mirror(i)] / 2;
  return mean;
}

double Variable::room(Index entry) const {
  const double x = values.entries<double>()[entry];
  return std::isfinite(x)
             ? std::min({x - domain_.low, domain_.high - x, std::numeric_limits<double>::max() - std::fabs(x)})
             : 0;
}

double Variable::step(Index entry, double relative) const {
  const double size = std::fabs(values.entries<double>()[entry]);

  const double to_zero = size == 0 ? kInfinity : size / kStepsToZero;
  const double step =
      power_of_two_below(std::min({relative * std::max(size, scale_), to_zero, room(entry) / kStepsToDomainEdge}));
  return step >= kLeastRelativeStep * size && step >= kLeastStep ? step : 0;
}

double Variable::step(Index entry, double relative, std::optional<double> delta) const {
  return delta ? power_of_two_below(std::min(*delta, room(entry) / kStepsToDomainEdge)) : step(entry, relative);
}

void Variable::add_move(std::vector<Move>& moves, Index entry, double step) const {
  moves.push_back({static_cast<std::int32_t>(place), entry, step});
  if (mirror(entry) != entry) moves.push_back({static_cast<std::int32_t>(place), mirror(entry), step});
}

Tensor Variable::random_direction(const Random& stream) const {
  Random random = stream.fork(name);
  std::vector<double> shares(values.count());
  for (Index entry = 0; entry < std::ssize(shares); ++entry) {
    const double share = step(entry, 1) > 0 ? in_few_bits(random.away_from_zero()) : 0;
    shares[entry] = mirror(entry) < entry ? shares[mirror(entry)] : share;
  }
  return Tensor::from_values(dtype, values.shape(), shares);
}

std::vector<Variable> variables_of(const Trial& trial, const Places& places) {
  std::vector<Variable> variables;
  for (const std::size_t place : places) variables.emplace_back(trial, place);
  return variables;
}

Places places_of(const std::vector<Variable>& variables) {
  Places places(variables.size());
  std::ranges::transform(variables, places.begin(), &Variable::place);
  return places;
}

}  // namespace opvet
