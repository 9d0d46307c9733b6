#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "device/address.hpp"
#include "reference/trace_notes.hpp"
#include "run/devices/contracts.hpp"
#include "run/options/options.hpp"
#include "run/runner/memory_shortage.hpp"

namespace opvet {

class CaseFiles;
class Device;
class OpenDevice;
struct CaseData;
struct NamedDevice;

// The devices of a run, started and ready to judge cases. `device` is a place in options.devices.
// All calls are safe from any thread.
class CaseRunner {
 public:
  // Throws InputError for a device that is not available.
  CaseRunner(const RunOptions& options, Observer& observer);
  ~CaseRunner();

  const RunOptions& options() const { return options_; }
  std::size_t device_count() const { return devices_.size(); }
  const OpenDevice& opened(std::size_t device) const { return *devices_.at(device); }
  // Null where there is none.
  const OpenDevice* baseline() const { return baseline_.get(); }
  // Whether the baseline is an ONNX model, which states its dtypes.
  bool has_model_as_baseline() const;
  MemoryShortage& memory() const { return memory_; }
  const DeviceAddress& address(std::size_t device) const;
  // A recording lists no ops.
  const DeviceInfo& info(std::size_t device) const;
  const DeviceContracts& contracts(std::size_t device) const { return contracts_.at(device); }

  // Throws InputError where a contract names an input or an attribute that no case of its op has.
  void validate_contracts(const std::vector<Case>& cases) const;

  // What the files hold for the case. Throws InputError.
  CaseData data_of(const Case& spec, const OpenDevice& tested) const;
  // The case's inputs as `judge` makes them. Throws InputError, also where the op refuses their values.
  Tensors inputs_of(const Case& spec) const;

  // Runs the case's checks. `timeout` replaces the options' own. Throws InputError as `inputs_of` does.
  CaseResult judge(const Case& spec, std::size_t device, std::optional<double> timeout = std::nullopt) const;

  // Reads what the recordings among the devices hold of the case. Throws InputError.
  void validate_recordings(const Case& spec) const;

  // Throws InputError where the baseline of a user's own op raises on the case, in its own dtypes and in wider ones.
  void validate_baseline(const Case& spec) const;

  // Lends a device, or without a number the baseline. Null where there is none, or it is a recording.
  std::unique_ptr<Device> lend(std::optional<std::size_t> device) const;

  // Calls work(0) … work(count − 1) on as many threads as the run has jobs, and rethrows the first exception.
  // After an interrupt it starts no more, ends the kernels that are running, and returns false; results that were
  // judged once the observer was interrupted are to be dropped.
  bool for_each(std::size_t count, const std::function<void(std::size_t)>& work) const;

  // Skipped, with the spec's reason if it has one.
  CaseResult blank_result(const Case& spec, std::size_t device) const;
  // Lines for the summary, on what it has met in the cases so far.
  std::vector<std::string> notes() const;
  // Why the baseline was measured in some of those.
  std::vector<std::string> reasons_to_measure() const { return trace_notes_.reasons(); }

 private:
  void run_under_contract(const Case& spec, std::size_t device, double timeout, CaseResult& result) const;
  void run_checks_of(Case spec, const OpenDevice& opened, double timeout, CaseResult& result) const;
  void run_earlier_case(const Case& earlier, const NamedDevice& tested) const;

  RunOptions options_;
  Observer& observer_;
  std::vector<std::unique_ptr<OpenDevice>> devices_;
  std::vector<DeviceContracts> contracts_;
  std::unique_ptr<OpenDevice> baseline_;
  std::unique_ptr<CaseFiles> files_;
  mutable MemoryShortage memory_;
  mutable TraceNotes trace_notes_;
  mutable std::atomic<bool> has_met_other_seed_ = false;
};

}  // namespace opvet
