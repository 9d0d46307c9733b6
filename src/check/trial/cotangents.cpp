#include "check/trial/cotangents.hpp"

#include <algorithm>

#include "graph/freedom.hpp"
#include "oracle/oracle.hpp"

namespace opvet {
namespace {

bool is_chosen(const Graph& graph, const GradOptions& options, std::size_t result) {
  return options.outputs.empty() || std::ranges::count(options.outputs, graph.name_of(graph.results[result])) > 0;
}

// make(result) for each chosen float result, with zeros for the vectors that have no gradient.
template <class Make>
Tensors cotangents_by(Trial& trial, const GradOptions& options, Make make) {
  Tensors cotangents(trial.outputs().size());
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    const Tensor& output = trial.outputs()[i];
    if (!is_chosen(trial.spec.graph, options, i) || !is_float(output.dtype())) continue;
    cotangents[i] = make(i);
    if (!trial.freedom || trial.freedom.vectors[i] == Vectors::none) continue;
    const VectorLayout layout(trial.freedom.vectors[i], output.shape());
    if (layout.count == trial.freedom.paired) continue;
    std::vector<double> values = cotangents[i].values();
    for (Index line = 0; line < layout.matrices * layout.length; ++line) {
      for (Index vector = trial.freedom.paired; vector < layout.count; ++vector)
        values[layout.at(line / layout.length, vector, line % layout.length)] = 0;
    }
    cotangents[i] = Tensor::from_values(output.dtype(), output.shape(), values);
  }
  return cotangents;
}

// Whether a stored cotangent shows a permuted or dropped entry as well as a random one would. Of so few entries all may
// have one sign by chance, so they need only differ from their neighbours, and from 0 and 1.
bool is_signed(const Tensor& cotangent) {
  constexpr std::size_t kFewEntries = 8;
  const std::vector<double> values = cotangent.values();
  if (values.size() < kFewEntries)
    return std::ranges::adjacent_find(values) == values.end() &&
           std::ranges::count(values, 1.0) + std::ranges::count(values, 0.0) == 0;
  return std::ranges::min(values) < 0 && std::ranges::max(values) > 0 && std::ranges::count(values, 0.0) == 0;
}

// In the layout that the options ask for, where the values allow it.
Tensors laid_out(Tensors cotangents, Layout layout) {
  for (Tensor& cotangent : cotangents) {
    if (cotangent && lay_out(cotangent, layout).same_bits(cotangent)) cotangent = cotangent.with_layout(layout);
  }
  return cotangents;
}

}  // namespace

Places gradient_inputs(const Case& spec) {
  const GradOptions& options = *spec.checks.grad;
  Places places = differentiable_inputs(spec, options.wrt);
  const Graph& graph = spec.graph_with_rules();
  // Where a reference detaches an input, a kernel's gradient for it must be zero.
  if (options.wrt.empty() && !spec.is_traced)
    std::erase_if(places, [&](std::size_t place) { return !reaches(graph, place, graph.results); });
  return places;
}

Tensors random_cotangents(Trial& trial, const GradOptions& options) {
  const Tensors cotangents = cotangents_by(trial, options, [&](std::size_t result) {
    const Tensor& output = trial.outputs()[result];
    const Random random = trial.random.fork("cotangent").fork(trial.forward().result_name(result));
    if (options.cotangent_fill)
      return generate(*options.cotangent_fill, output.type(), options.cotangent_layout, random);
    return lay_out(away_from_zero(output.type(), random), options.cotangent_layout);
  });
  return laid_out(cotangents, options.cotangent_layout);
}

Tensors with_signs_of(const Trial& trial, const Tensors& cotangents, const Tensors& from, const Tensors& to) {
  const auto is_alike = [](const Tensor& a, const Tensor& b) { return a && b && same_shape(a.shape(), b.shape()); };
  if (!trial.freedom || !std::ranges::equal(from, to, is_alike)) return cotangents;
  Tensors carried = as_doubles(cotangents);
  for (Tensor& tensor : carried) tensor = tensor ? tensor.clone() : tensor;
  carry_signs(trial.freedom.vectors, carried, as_doubles(from), as_doubles(to));
  for (std::size_t i = 0; i < carried.size(); ++i)
    carried[i] = carried[i] ? carried[i].cast(cotangents[i].dtype()).with_layout(Layout::contiguous) : Tensor();
  return carried;
}

Tensors stored_cotangents(Trial& trial, const StoredCase* stored) {
  if (stored == nullptr || (stored->cotangents.empty() && stored->grads.empty())) return {};
  const Computation& forward = trial.forward();
  Tensors cotangents;
  Tensors outputs;
  Tensors exact;
  for (const Tensor& output : trial.outputs()) {
    const std::size_t result = cotangents.size();
    const Tensor cotangent = find_tensor(stored->cotangents, forward.result_name(result));
    if (cotangent && !same_shape(cotangent.shape(), output.shape())) {
      throw DeviceFailure(Fault::malformed, forward.result_name(result) + " has shape " + to_text(output.shape()) +
                                                ", and its stored cotangent " + to_text(cotangent.shape()));
    }
    cotangents.push_back(cotangent ? cotangent.cast(output.dtype()).reshaped(output.shape()) : cotangent);
    outputs.push_back(find_tensor(stored->outputs, forward.result_name(result)));
    if (outputs.back() || !trial.freedom) continue;
    // A file without this output is taken to have the oracle's signs. If it has no gradients either, signs do not
    // matter.
    if (exact.empty())
      exact = stored->grads.empty() ? trial.outputs() : evaluate_exactly(forward.graph, forward.inputs);
    outputs.back() = exact[result];
  }
  if (std::ranges::none_of(cotangents, &Tensor::operator bool))
    cotangents[0] = Tensor(trial.outputs()[0].dtype(), trial.outputs()[0].shape());
  return laid_out(with_signs_of(trial, cotangents, outputs, trial.outputs()), trial.spec.checks.grad->cotangent_layout);
}

Tensors main_cotangents(Trial& trial) {
  for (const NamedDevice* candidate : {&trial.setting.tested, &trial.setting.baseline}) {
    Tensors recorded = stored_cotangents(trial, candidate->recording);
    if (!recorded.empty()) return recorded;
  }
  const GradOptions& options = *trial.spec.checks.grad;
  const Tensors random = random_cotangents(trial, options);
  const Tensors stored = stored_cotangents(trial, trial.setting.reference);
  const bool serves = !stored.empty() && std::ranges::equal(stored, random, [&](const Tensor& a, const Tensor& b) {
    return a && b ? trial.setting.reference->grads.empty() || is_signed(a) : !a && !b;
  });
  return serves ? stored : random;
}

Tensors mean_cotangents(Trial& trial) {
  const GradOptions& options = *trial.spec.checks.grad;
  double chosen = 0;
  for (std::size_t i = 0; i < trial.outputs().size(); ++i) chosen += is_chosen(trial.spec.graph, options, i) ? 1 : 0;
  return cotangents_by(trial, options, [&](std::size_t result) {
    const Tensor& output = trial.outputs()[result];
    return Tensor::filled(output.dtype(), output.shape(), 1 / (chosen * static_cast<double>(output.count())));
  });
}

Tensors run_gradient(Trial& trial, const Computation& gradient) {
  if (!trial.setting.tested.has_autograd || !trial.spec.checks.output) return trial.run(gradient);
  Tensors results = trial.run(with_results_first(trial.forward().graph.results, gradient));
  const auto first_gradient = results.begin() + std::ssize(trial.outputs());
  trial.has_same_outputs_beside_gradient =
      std::equal(results.begin(), first_gradient, trial.outputs().begin(), std::mem_fn(&Tensor::same_bits));
  return {first_gradient, results.end()};
}

}  // namespace opvet
