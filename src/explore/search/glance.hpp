#pragma once

#include <future>

#include "device/device.hpp"
#include "explore/search/result_forecast.hpp"
#include "explore/subjects/explored_case.hpp"
#include "run/runner/case_runner.hpp"

namespace opvet::explorer {

// A device that the search runs.
struct SearchedDevice {
  std::size_t number;
  bool has_gradient;
};

// One plain run of a case on the reference and on each kernel. It costs a small part of a verdict.
struct Glance {
  struct OfKernel {
    double disagreement = 0;      // infinite where it crashes, hangs or breaks a guard
    std::size_t result = 0;       // where that is largest, among the results and then the gradients
    bool has_ended_call = false;  // by a crash or a hang, which is costly to repeat
    bool has_answered = false;
  };

  bool is_taken = false;  // by the reference and by some kernel
  Index work = 0;
  TensorTypes inputs;
  TensorTypes results;                    // of the reference; empty where it refuses
  std::vector<Observation> observations;  // without their results
  std::vector<OfKernel> kernels;          // in the order of the devices; empty where the reference refuses
};

Glance glance_at(const ExploredCase& explored, const std::shared_future<Tensors>& inputs,
                 const std::vector<SearchedDevice>& devices, const CaseRunner& runner, const ResultForecast& forecast);

}  // namespace opvet::explorer
