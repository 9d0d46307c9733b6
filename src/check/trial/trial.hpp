#pragma once

#include <functional>
#include <map>

#include "base/watcher.hpp"
#include "device/device.hpp"
#include "judge/estimate/computation.hpp"
#include "judge/verdict/verdict.hpp"
#include "spec/case.hpp"
#include "store/cases/case_file.hpp"

namespace opvet {

class SharedEstimate;

// A device, as the checks know it.
struct NamedDevice {
  Device* device = nullptr;
  std::string name;
  bool is_built_in = false;
  const StoredCase* recording = nullptr;  // where the device replays one
  bool has_autograd = false;
};

// What a case is judged with.
struct TrialSetting {
  NamedDevice tested;
  NamedDevice baseline;  // without a device where there is none
  const StoredCase* reference = nullptr;
  std::optional<Bound> bound;  // from the command line
  std::uint64_t seed = 0;
  Watcher watcher;
  Device* traced_baseline = nullptr;           // where the case's definition is a trace of it
  bool counts_as_large = false;                // it is judged in tiles where its ops allow that, however small it is
  SharedEstimate* outputs_estimate = nullptr;  // where another trial has the same case and seed
};

// The results of a case that come from a decomposition, and so are free up to signs or more.
struct VectorFreedom {
  std::vector<Vectors> vectors;  // by result; empty where there is none
  Index paired = 0;              // further vectors have no gradient
  const Node* whole = nullptr;   // the node, if the results are just its outputs

  explicit operator bool() const { return !vectors.empty(); }
};

// One case on one device.
class Trial {
 public:
  Trial(const Case& spec, Tensors inputs, TrialSetting setting);

  const Case& spec;
  const TrialSetting setting;
  const VectorFreedom freedom;
  const Random random;
  bool has_wrong_output = false;                  // its differences would then tell nothing new
  bool is_judged_in_tiles = false;                // its output, which has then had its guard
  bool has_same_outputs_beside_gradient = false;  // a call for a gradient has shown that

  Device& device() const { return *setting.tested.device; }
  const Tensors& inputs() const { return forward_.inputs; }
  bool has_oracle() const { return forward_.oracle_graph() != nullptr; }
  bool has_baseline() const { return setting.baseline.device != nullptr; }
  // The guards are for users' kernels, and need more calls than a recording has.
  bool is_guarded() const {
    return spec.checks.repeats_calls && !setting.tested.is_built_in && setting.tested.recording == nullptr;
  }
  // Whether this float32 result may stand for a half type: it is reduced from the inputs, as a loss is.
  bool is_float32_loss(const Tensor& result, DType expected) const;
  // Nothing else declares the dtypes of a user's own op. A float result may also have the case's. Throws DeviceFailure.
  void require_dtype_of_baseline(const Tensor& result, std::size_t place, DType of_baseline) const;
  // The command line's, else the check's, else the case's.
  std::optional<Bound> bound(const Tolerance& of_check) const;

  // These run the device's forward once, and throw its DeviceFailure each time.
  const Tensors& outputs();
  const Computation& forward();
  // The device's values of all vectors with free signs, for the oracle to follow.
  const std::map<ValueId, Tensor>& signs();

  Tensors run(const Computation& computation) const { return device().run(computation.graph, computation.inputs); }
  Tensors run_baseline(const Computation& computation) const {
    return setting.baseline.device->run(computation.graph, computation.inputs);
  }

  // Brings float64 `expected` as near to float64 `actual` as their freedom allows.
  Tensors aligned(Tensors expected, const Tensors& actual) const;

 private:
  void run_forward();
  void fit_trace_to(const Tensor& result, std::size_t place);

  Computation forward_;
  std::optional<Tensors> outputs_;
  std::optional<DeviceFailure> failure_;
  std::map<ValueId, Tensor> signs_;
};

// Its status goes by the kind of fault.
CheckResult verdict_of(const DeviceFailure& failure, const std::string& check);

}  // namespace opvet
