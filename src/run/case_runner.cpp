#include "run/case_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "base/error.hpp"
#include "base/thread_pool.hpp"
#include "check/checks.hpp"
#include "check/recording/recording.hpp"
#include "run/expectation.hpp"
#include "run/open_device.hpp"
#include "run/repro.hpp"
#include "run/status.hpp"

namespace opvet {
namespace {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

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

}  // namespace

CaseRunner::CaseRunner(const RunOptions& options, Observer& observer)
    : options_(options), observer_(observer), files_(std::make_unique<CaseFiles>()) {
  const auto open = [&](DeviceAddress address) {
    return std::make_unique<OpenDevice>(std::move(address), options.jobs, *files_,
                                        [&observer] { return observer.interrupted(); });
  };
  if (!options.repro.empty()) make_folder(options.repro);
  for (DeviceAddress& address : distinct_addresses(options.devices)) devices_.push_back(open(std::move(address)));
  if (options.baseline) baseline_ = open(parse_device_address(*options.baseline));
}

CaseRunner::~CaseRunner() = default;

const DeviceAddress& CaseRunner::address(std::size_t device) const { return devices_.at(device)->address(); }

const DeviceInfo& CaseRunner::info(std::size_t device) const { return devices_.at(device)->info(); }

CaseData CaseRunner::data_of(const Case& spec, const OpenDevice& tested) const {
  return {tested.recorded(spec),
          baseline_ ? baseline_->recorded(spec) : StoredGroup(),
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

void CaseRunner::validate_recordings(const Case& spec) const {
  for (const std::unique_ptr<OpenDevice>& opened : devices_) {
    const auto is_recording = [](const OpenDevice* one) { return one && one->address().kind == DeviceKind::recording; };
    if (!(is_recording(opened.get()) || is_recording(baseline_.get()))) continue;
    if (!needs_device(spec) || spec.skip.on(opened->address().name)) continue;
    const CaseData data = data_of(spec, *opened);
    accepted_inputs(spec, data, data.seed(options_.seed));
  }
}

CaseResult CaseRunner::judge(const Case& spec, std::size_t device, std::optional<double> timeout) const {
  const OpenDevice& opened = *devices_.at(device);
  CaseResult result = blank_result(spec, device);
  if (spec.skip.on(result.device)) {
    conclude(result, std::nullopt, options_.strict);
    return result;
  }
  const CaseData data = data_of(spec, opened);
  const std::uint64_t seed = data.seed(options_.seed);
  if (spec.expect) result.checks.push_back(check_expectation(spec, data, seed));
  const bool baseline_lacks = baseline_ && baseline_->lacks(data.baseline);
  if (needs_device(spec) && (opened.lacks(data.tested) || baseline_lacks)) {
    result.message = (baseline_lacks ? *baseline_ : opened).address().target + " has no recording of this case";
  } else if (needs_device(spec)) {
    Tensors inputs = accepted_inputs(spec, data, seed);
    const double seconds = timeout.value_or(options_.timeout);
    // Always in this order, so that no two cases wait for each other.
    const DeviceLease tested = opened.lease(data.tested, inputs, seconds);
    const DeviceLease baseline = baseline_ ? baseline_->lease(data.baseline, inputs, seconds) : DeviceLease();
    const Stopwatch watch;
    Trial trial(spec, std::move(inputs), {tested.named, baseline.named, data.reference.get(), options_.bound, seed});
    if (spec.expect && spec.is_user_op) judge_kernel_shapes(trial, result.checks[0]);
    std::ranges::move(run_checks(trial), std::back_inserter(result.checks));
    result.seconds = watch.seconds();
  }
  conclude(result, spec.xfail.on(result.device), options_.strict);
  return result;
}

std::optional<std::string> CaseRunner::refusal_of(const Case& spec, std::size_t device) const {
  const OpenDevice& opened = baseline_ ? *baseline_ : *devices_.at(device);
  const Tensors inputs = inputs_of(spec);
  try {
    opened.lease(opened.recorded(spec), inputs, options_.timeout).named.device->run(spec.graph, inputs);
  } catch (const DeviceFailure& failure) {
    if (failure.fault == Fault::exception) return failure.what();
  }
  return std::nullopt;
}

CaseResult CaseRunner::record(const Case& spec, std::size_t device, const std::optional<StoredCase>& given,
                              std::optional<StoredCase>& stored) const {
  const OpenDevice& opened = *devices_.at(device);
  CaseResult result = blank_result(spec, device);
  if (spec.skip.on(result.device)) return result;
  const CaseData data{.tested = opened.recorded(spec), .reference = {given, spec.reference}};
  if (!needs_device(spec) || opened.lacks(data.tested)) {
    result.message = needs_device(spec) ? "it is not in the recording" : "it runs no kernel, so it has no results";
    return result;
  }
  const std::uint64_t seed = data.seed(options_.seed);
  Tensors inputs = accepted_inputs(spec, data, seed);
  const DeviceLease tested = opened.lease(data.tested, inputs, options_.timeout);
  const Stopwatch watch;
  Trial trial(spec, std::move(inputs), {.tested = tested.named, .reference = data.reference.get(), .seed = seed});
  stored = record_trial(trial);
  stored->device = opened.info().description;
  stored->suite = spec.suite;
  result.seconds = watch.seconds();
  if (!stored->outputs.empty()) result.checks.push_back({.check = "output", .message = "recorded, and not judged"});
  for (const StoredFailure& failure : stored->failures) result.checks.push_back(verdict_of(failure));
  conclude(result, std::nullopt, false);
  return result;
}

void CaseRunner::write_repro(const Case& spec, std::size_t device, CaseResult& result) const {
  const CaseData data = data_of(spec, *devices_.at(device));
  const std::uint64_t seed = data.seed(options_.seed);
  std::optional<StoredCase> stored;
  if (!spec.rejection &&
      std::ranges::all_of(spec.inputs, [](const auto& input) { return is_known(input.type.shape); })) {
    const Tensors inputs = data.inputs(spec, seed);
    stored = data.reference.stored.value_or(StoredCase());
    // The baseline's values take the place of the reference file's, so that the repro needs no baseline.
    if (baseline_ && !baseline_->lacks(data.baseline) && needs_device(spec)) {
      const DeviceLease baseline = baseline_->lease(data.baseline, inputs, options_.timeout);
      Trial trial(spec, inputs, {.tested = baseline.named, .reference = data.reference.get(), .seed = seed});
      stored = record_trial(trial);
    }
    *stored = {{}, stored->outputs, stored->cotangents, stored->grads, stored->hessians, {}, seed};
    for (std::size_t i = 0; i < inputs.size(); ++i) stored->inputs.push_back({spec.inputs[i].name, inputs[i]});
  }
  result.repro = write_repro_files(spec, address(device).name, stored, options_).string();
}

std::vector<std::string> CaseRunner::rerun_words(const std::filesystem::path& spec, const std::string& id,
                                                 std::size_t device) const {
  std::vector<std::string> words{"opvet", "run", (spec.string().starts_with('-') ? "." / spec : spec).string()};
  const auto add = [&](const std::string& option, const std::string& value) {
    if (value.starts_with('-')) {
      words.push_back(option + "=" + value);
    } else {
      words.insert(words.end(), {option, value});
    }
  };
  add("--device", address(device).argument);
  if (baseline_) add("--baseline", baseline_->address().argument);
  add("--filter", id);
  const RunOptions usual;
  if (options_.seed != usual.seed) add("--seed", std::to_string(options_.seed));
  if (options_.timeout != usual.timeout) add("--timeout", fmt::to_string(options_.timeout));
  if (options_.bound) {
    add("--rtol", fmt::to_string(options_.bound->rtol));
    add("--atol", fmt::to_string(options_.bound->atol));
  }
  if (options_.strict) words.emplace_back("--strict");
  return words;
}

bool CaseRunner::for_each(std::size_t count, const std::function<void(std::size_t)>& work) const {
  int threads = 1;
  for (const std::unique_ptr<OpenDevice>& opened : devices_) threads = std::max(threads, opened->jobs_at_once());
  parallel_for(count, threads, work, [&] { return observer_.interrupted(); });
  return !observer_.interrupted();
}

Report CaseRunner::empty_report(std::string command) const {
  Report report{.command = std::move(command), .seed = options_.seed, .strict = options_.strict};
  for (const std::unique_ptr<OpenDevice>& opened : devices_) {
    report.devices.push_back({opened->address().name, opened->info().description, opened->address().is_built_in()});
  }
  return report;
}

}  // namespace opvet
