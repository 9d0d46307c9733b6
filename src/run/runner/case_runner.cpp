#include "run/runner/case_runner.hpp"
#include "device/pool/kernel_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "base/error.hpp"
#include "base/process_limits.hpp"
#include "base/stopwatch.hpp"
#include "base/thread_pool.hpp"
#include "check/checks.hpp"
#include "check/trial/wide_run.hpp"
#include "device/pool/launch.hpp"
#include "reference/baseline_checks.hpp"
#include "run/data/expectation.hpp"
#include "run/data/exported_call.hpp"
#include "run/devices/open_device.hpp"
#include "run/runner/status.hpp"

namespace opvet {
namespace {

std::vector<DeviceAddress> distinct_addresses(const std::vector<std::string>& arguments) {
  std::vector<DeviceAddress> addresses;
  for (const std::string& argument : arguments) {
    DeviceAddress address = parse_device_address(argument);
    const auto namesake = std::ranges::find(addresses, address.name, &DeviceAddress::name);
    if (namesake != addresses.end()) {
      throw InputError(fmt::format("devices {} and {} are both called {}; name one, as --device other={}",
                                   namesake->argument, argument, address.name, address.target));
    }
    addresses.push_back(std::move(address));
  }
  return addresses;
}

void make_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw InputError(fmt::format("{}: cannot make this folder: {}", folder.string(), error.message()));
}

// An own op's expected shapes are known only once its kernel has run.
void judge_kernel_shapes(Trial& trial, CheckResult& verdict) {
  try {
    verdict = check_shapes(*trial.spec.expect, trial.forward().graph);
  } catch (const DeviceFailure& failure) {
    verdict = verdict_of(failure, "expect");
  }
}

// For each device. A worker takes four file descriptors, and five more as it starts. Half of all are left for files.
int affordable_workers(Index devices) {
  constexpr Index kDescriptorsPerWorker = 9;
  return static_cast<int>(std::max<Index>(most_file_descriptors() / 2 / kDescriptorsPerWorker / devices, 1));
}

bool holds_nan_or_plus_infinity(const Tensor& tensor) {
  return is_float(tensor.dtype()) && tensor.any_run([](std::span<const double> values, Index /*first*/) {
    return std::ranges::any_of(values, [](double value) { return !(value < kInfinity); });
  });
}

std::string no_recording_in(const OpenDevice& device) {
  return device.address().target + " has no recording of this case";
}

}  // namespace

CaseRunner::CaseRunner(const RunOptions& options, Observer& observer)
    : options_(options), observer_(observer), files_(std::make_unique<CaseFiles>()) {
  const int most_workers = affordable_workers(std::ssize(options.devices) + (options.baseline ? 1 : 0));
  const auto open = [&](DeviceAddress address, const std::string& loader) {
    address.loader = loader;
    address.host = options.host;
    if (!loader.empty() && !std::filesystem::exists(address.target)) address.target = address.name;  // it is no file
    return std::make_unique<OpenDevice>(std::move(address), options.jobs, most_workers, *files_,
                                        [&observer] { return observer.interrupted(); });
  };
  if (!options.repro.empty()) make_folder(options.repro);
  std::vector<DeviceAddress> addresses = distinct_addresses(options.devices);
  // Importing a framework takes seconds, so the Python workers start beside each other.
  const auto start = [&](const DeviceAddress& address, const std::string& loader, bool is_first) {
    const bool is_beside = runs_in_python(address.kind) && !is_first;
    return std::async(is_beside ? std::launch::async : std::launch::deferred, open, address, loader);
  };
  std::future<std::unique_ptr<OpenDevice>> baseline;
  if (options.baseline) {
    DeviceAddress address = parse_device_address(*options.baseline);
    address.is_baseline = true;
    baseline = start(address, options.baseline_loader, false);
  }
  std::vector<std::future<std::unique_ptr<OpenDevice>>> starting;
  starting.reserve(addresses.size());
  for (const DeviceAddress& address : addresses)
    starting.push_back(start(address, options.tested_loader, starting.empty()));
  for (auto& device : starting) devices_.push_back(device.get());
  for (const auto& opened : devices_) contracts_.emplace_back(opened->info(), opened->address().target, options);
  if (options.baseline) baseline_ = baseline.get();
}

CaseRunner::~CaseRunner() = default;

const DeviceAddress& CaseRunner::address(std::size_t device) const { return devices_.at(device)->address(); }

const DeviceInfo& CaseRunner::info(std::size_t device) const { return devices_.at(device)->info(); }

bool CaseRunner::has_model_as_baseline() const { return baseline_ && baseline_->info().kernels.contains(kAnyOwnOp); }

CaseData CaseRunner::data_of(const Case& spec, const OpenDevice& tested) const {
  return {tested.recorded(spec, FileUse::device),
          baseline_ ? baseline_->recorded(spec, FileUse::expected_values) : StoredGroup(),
          {files_->reference_of(spec, !spec.skip.on(tested.address().name)), spec.reference}};
}

CaseResult CaseRunner::blank_result(const Case& spec, std::size_t device) const {
  return {.suite = spec.suite,
          .id = spec.id,
          .op = spec.op,
          .dtype = std::string(name_of(spec.dtype)),
          .device = address(device).name,
          .status = Status::skipped,
          .message = spec.skip.on(address(device).name).value_or("")};
}

Tensors CaseRunner::inputs_of(const Case& spec) const {
  const CaseData data = data_of(spec, *devices_[0]);
  return accepted_inputs(spec, data, data.seed(options_.seed));
}

void CaseRunner::validate_contracts(const std::vector<Case>& cases) const {
  std::map<std::string, std::vector<const Case*>> by_op;
  for (const Op* op : catalogue()) by_op[op->name];
  for (const Case& spec : cases) by_op[spec.op].push_back(&spec);
  for (const DeviceContracts& contracts : contracts_) {
    for (const auto& [op, its_cases] : by_op) contracts.validate_names(op, its_cases);
  }
}

void CaseRunner::validate_recordings(const Case& spec) const {
  for (const std::unique_ptr<OpenDevice>& opened : devices_) {
    const auto is_recording = [](const OpenDevice* one) { return one && one->address().kind == DeviceKind::recording; };
    if (!(is_recording(opened.get()) || is_recording(baseline_.get()))) continue;
    if (!needs_device(spec) || spec.skip.on(opened->address().name)) continue;
    memory_.fits(spec, [&] {
      const CaseData data = data_of(spec, *opened);
      accepted_inputs(spec, data, data.seed(options_.seed));
    });
  }
}

void CaseRunner::validate_baseline(const Case& spec) const {
  const auto skips = [&](const std::unique_ptr<OpenDevice>& opened) {
    return spec.skip.on(opened->address().name).has_value();
  };
  if (!baseline_ || !runs_in_python(baseline_->address().kind) || !spec.is_user_op || !needs_device(spec) ||
      std::ranges::all_of(devices_, skips))
    return;
  memory_.fits(spec, [&] {
    const Computation call{spec.graph, {}, true, packed(inputs_of(spec))};
    const DeviceLease lease = baseline_->lease({}, call.inputs, options_.timeout);
    std::string raised;
    try {
      lease.device->run(call.graph, call.inputs);
    } catch (const DeviceFailure& failure) {
      if (failure.fault == Fault::exception) raised = failure.what();
    }
    try {
      if (raised.empty() || (!has_model_as_baseline() && run_widest(*lease.device, call, spec.dtype))) return;
    } catch (const DeviceFailure&) {
      // A crash in a wider dtype adds nothing to what it raised.
    }
    refuse_case(spec, "",
                fmt::format("the baseline {} does not take this case: {}", baseline_->address().target, raised));
  });
}

CaseResult CaseRunner::judge(const Case& spec, std::size_t device, std::optional<double> timeout) const {
  CaseResult result = blank_result(spec, device);
  const bool is_skipped = spec.skip.on(result.device).has_value();
  const auto work = [&] { run_under_contract(spec, device, timeout.value_or(options_.timeout), result); };
  if (!is_skipped && !memory_.fits(spec, work)) result.checks = {MemoryShortage::verdict_on(spec)};
  conclude(result, is_skipped ? std::nullopt : spec.xfail.on(result.device), options_.strict);
  return result;
}

void CaseRunner::run_under_contract(const Case& spec, std::size_t device, double timeout, CaseResult& result) const {
  const OpenDevice& opened = *devices_.at(device);
  const Contract contract = contracts(device).of(spec);
  if (contract.empty() || !needs_device(spec)) return run_checks_of(spec, opened, timeout, result);
  const CaseData data = data_of(spec, opened);
  std::string reason = reason_outside(contract, spec, accepted_inputs(spec, data, data.seed(options_.seed)));
  Case held = held_to(contract, spec);
  if (reason.empty() && !spec.expect && held.checks.empty()) reason = "it checks only derivatives beyond its order";
  if (reason.empty()) return run_checks_of(std::move(held), opened, timeout, result);
  result.checks.clear();
  result.message = "outside the contract: " + reason;
  result.skip_cause = SkipCause::outside_contract;
}

// Its verdicts do not count here, but its calls leave their state.
void CaseRunner::run_earlier_case(const Case& earlier, const NamedDevice& tested) const {
  const CaseData data{.reference = {files_->reference_of(earlier, true), earlier.reference}};
  const std::uint64_t seed = data.seed(options_.seed);
  Trial trial(earlier, accepted_inputs(earlier, data, seed), {.tested = tested, .seed = seed});
  run_checks(trial);
}

void CaseRunner::run_checks_of(Case spec, const OpenDevice& opened, double timeout, CaseResult& result) const {
  CaseData data = data_of(spec, opened);
  const std::uint64_t seed = data.seed(options_.seed);
  if (seed != options_.seed) has_met_other_seed_ = true;
  const RoundingModel& model = spec.rounding;
  result.has_derived_allowance = model.is_native() &&
                                 model.extra_abs + model.extra_rel + model.leniency.extra_rms == 0 && !model.max_ulp &&
                                 !spec.tolerance.is_fixed();
  result.checks.clear();
  if (spec.expect) result.checks.push_back(check_expectation(spec, data, seed));
  if (!needs_device(spec)) return;
  if (opened.lacks(data.tested)) {
    result.message = no_recording_in(opened);
    return;
  }
  const bool uses_baseline = baseline_ && !baseline_->lacks(data.baseline);
  Tensors inputs = accepted_inputs(spec, data, seed);
  // A reference makes a NaN of ordinary values by the accidents of its formula, as 0/0 for a row that is fully masked.
  spec.rounding.leniency.leaves_nan |= spec.is_user_op && std::ranges::none_of(inputs, holds_nan_or_plus_infinity);
  if (opened.is_folder()) complete_results(data, spec, inputs, seed);
  // Always in this order, so that no two cases wait for each other.
  const DeviceLease tested = opened.lease(data.tested, inputs, timeout);
  DeviceLease lease = uses_baseline ? baseline_->lease(data.baseline, inputs, timeout) : DeviceLease();
  std::optional<BaselineDevice> baseline;
  if (uses_baseline) lease.named.device = &baseline.emplace(*lease.device, lease.named.name);
  if (spec.after) tested.device->restart();
  for (const Case& earlier : spec.earlier_cases()) run_earlier_case(earlier, tested.named);
  const Stopwatch watch;
  const Watcher watcher{[&](const std::string& step) { observer_.progressed(spec.id, step); },
                        [&] { return observer_.interrupted(); }};
  // Expected values from a GPU have its errors too. Those of a user's op come from its trace, or are measured.
  MatrixUnits units = opened.units(data.tested);
  if (units == MatrixUnits::ieee && (!spec.is_user_op || spec.definition))
    units = uses_baseline ? baseline_->units(data.baseline) : data.reference.units();
  spec.rounding.units = spec.rounding.units.value_or(units);
  Trial trial(spec, std::move(inputs),
              {tested.named, lease.named, data.reference.get(), options_.bound, seed, watcher});
  if (spec.expect && spec.is_user_op) judge_kernel_shapes(trial, result.checks[0]);
  Verdicts verdicts = baseline ? run_checks_with_baseline(trial, *baseline, options_.no_trace ? nullptr : &trace_notes_)
                      : baseline_ ? run_checks_without_baseline(trial, no_recording_in(*baseline_))
                                  : run_checks(trial);
  std::ranges::move(verdicts, std::back_inserter(result.checks));
  result.seconds = watch.seconds();
}

std::vector<std::string> CaseRunner::notes() const {
  std::vector<std::string> lines;
  if (baseline_) lines = trace_notes_.sentences(baseline_->address().target);
  if (has_met_other_seed_ && options_.seed != RunOptions().seed) {
    lines.emplace_back(
        "--seed does not apply to recorded cases, which keep their inputs; `opvet record --force` makes others");
  }
  return lines;
}

std::unique_ptr<Device> CaseRunner::lend(std::optional<std::size_t> device) const {
  const OpenDevice* opened = device ? devices_.at(*device).get() : baseline_.get();
  if (opened == nullptr || opened->address().kind == DeviceKind::recording) return nullptr;
  return opened->lease({}, {}, options_.timeout).device;
}

bool CaseRunner::for_each(std::size_t count, const std::function<void(std::size_t)>& work) const {
  int threads = 1;
  for (const std::unique_ptr<OpenDevice>& opened : devices_) threads = std::max(threads, opened->jobs_at_once());
  parallel_for(count, threads, work, [&] { return observer_.interrupted(); });
  return !observer_.interrupted();
}

}  // namespace opvet
