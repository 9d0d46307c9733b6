#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <functional>

#include "check/checks.hpp"
#include "run/data/expectation.hpp"
#include "spec/read/load.hpp"

// Judges cases on the oracle with a fault planted in it.
namespace opvet::planted {

// Answers in the place of the right device. `order` counts the gradient steps of the graph.
using Plant = std::function<Tensors(int order, Graph graph, Tensors inputs)>;

inline Tensors right(const Graph& graph, const Tensors& inputs) { return OracleDevice().run(graph, inputs); }

inline Tensor edited(const Tensor& tensor, const std::function<void(std::vector<double>&)>& edit) {
  std::vector<double> values = tensor.values();
  edit(values);
  return Tensor::from_values(tensor.dtype(), tensor.shape(), values);
}

// Edits one result of every answer of one order.
inline Plant wrong_result(int wrong_order, std::size_t result, const std::function<void(std::vector<double>&)>& edit) {
  return [=](int order, const Graph& graph, const Tensors& inputs) {
    Tensors results = right(graph, inputs);
    // The search for the first wrong node runs parts of a graph, which may have fewer results.
    if (order == wrong_order && result < results.size()) results[result] = edited(results[result], edit);
    return results;
  };
}

inline const Plant kNoFault = [](int, const Graph& graph, const Tensors& inputs) { return right(graph, inputs); };

class PlantedDevice : public Device {
 public:
  explicit PlantedDevice(const Plant& plant) : plant_(plant) {}
  Tensors run(const Graph& graph, const Tensors& inputs) override {
    return plant_(static_cast<int>(std::ranges::count(graph.nodes, NodeKind::gradient, &Node::kind)), graph, inputs);
  }

 private:
  const Plant& plant_;
};

// From the keys of a case, without its name and braces.
inline Case case_of_keys(const std::string& json) {
  return parse_spec(fmt::format(R"({{"cases": [{{"name": "planted", {}}}]}})", json), "suite.json").at(0);
}

// With `is_own_op`, the checks take the case for a user's op without a definition, so that only differences judge it.
inline Verdicts judged(const std::string& json, const Plant& plant, std::uint64_t seed = 0, bool is_own_op = false) {
  PlantedDevice device(plant);
  Case spec = case_of_keys(json);
  const Tensors inputs = accepted_inputs(spec, {}, seed);
  spec.is_user_op = is_own_op;
  Trial trial(spec, inputs, {.tested = {&device, "planted"}, .seed = seed});
  return run_checks(trial);
}

// As "grad x", for each verdict that is no pass.
inline std::vector<std::string> not_passed(const Verdicts& verdicts) {
  std::vector<std::string> names;
  for (const CheckResult& verdict : verdicts) {
    if (verdict.status == Status::passed) continue;
    const std::string status = verdict.status == Status::failed ? "" : fmt::format(" ({})", name_of(verdict.status));
    names.push_back(verdict.check + " " + verdict.tensor + status);
  }
  return names;
}

inline CheckResult first_failure(const Verdicts& verdicts) {
  const auto found = std::ranges::find(verdicts, Status::failed, &CheckResult::status);
  return found == verdicts.end() ? CheckResult() : *found;
}

inline Shape worst_index(const Verdicts& verdicts) {
  const CheckResult failure = first_failure(verdicts);
  return failure.worst.empty() ? Shape{-1} : failure.worst[0].index;
}

}  // namespace opvet::planted
