#include "explore/shrink/precision.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "device/device.hpp"
#include "spec/read/read_contract.hpp"
#include "tensor/convert.hpp"

namespace opvet::explorer {
namespace {

constexpr int kTf32Digits = 11;

double with_tf32_digits(double value, double (*to_whole)(double)) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::isfinite(value) ? std::ldexp(to_whole(std::ldexp(fraction, kTf32Digits)), exponent - kTf32Digits) : value;
}

struct Format {
  const char* name;
  double (*narrow)(double);
  std::optional<Compute> compute;
};

// The coarsest first, since its values are also those of the finer ones. TF32 has the digits of float16.
const std::array<Format, 6> kFormats{{
    {"bfloat16", [](double x) { return round_to(DType::bfloat16, x); }, Compute::bfloat16},
    {"TF32, truncated", [](double x) { return with_tf32_digits(x, std::trunc); }, Compute::tf32},
    {"TF32, rounded", [](double x) { return with_tf32_digits(x, std::round); }, Compute::tf32},
    {"TF32, rounded", [](double x) { return with_tf32_digits(x, std::nearbyint); }, Compute::tf32},
    {"float16", [](double x) { return round_to(DType::float16, x); }, Compute::float16},
    {"float32", [](double x) { return round_to(DType::float32, x); }, std::nullopt},
}};

Tensors narrowed(Tensors tensors, const Format& format) {
  for (Tensor& tensor : tensors) {
    if (!tensor || !is_float(tensor.dtype())) continue;
    std::vector<double> values = tensor.values();
    std::ranges::transform(values, values.begin(), format.narrow);
    tensor = Tensor::from_values(tensor.dtype(), tensor.shape(), values).with_layout(tensor.layout());
  }
  return tensors;
}

bool have_same_bits(const Tensors& a, const Tensors& b) { return std::ranges::equal(a, b, &Tensor::same_bits); }

// Each format that leaves a trace, with where it does.
std::vector<std::pair<const Format*, const char*>> matching_formats(const Case& spec, Device& device) {
  Tensors inputs;
  for (const InputRecipe& input : spec.inputs) inputs.push_back(input.values);
  const Tensors results = device.run(spec.graph, inputs);
  std::vector<std::pair<const Format*, const char*>> found;
  for (const Format& format : kFormats) {
    const Tensors rounded = narrowed(inputs, format);
    if (have_same_bits(rounded, inputs)) continue;
    if (have_same_bits(device.run(spec.graph, rounded), results)) {
      found.emplace_back(&format, "the kernel reads no more of its inputs");
    } else if (have_same_bits(narrowed(results, format), results) && format.compute != Compute::tf32) {
      found.emplace_back(&format, "its results have no more digits");
    }
  }
  return found;
}

bool passes_under(Case spec, Compute compute, const DeviceRunner& runner) {
  spec.contract = overlaid(spec.contract, contract_of_compute(name_of(compute)));
  return runner.case_runner.judge(spec, runner.device).status == Status::passed;
}

}  // namespace

Precision precision_behind(const Case& failing, const DeviceRunner& runner) {
  if (!is_failure(runner.case_runner.judge(failing, runner.device).status)) return {};
  std::vector<std::pair<const Format*, const char*>> formats;
  try {
    if (const std::unique_ptr<Device> device = runner.case_runner.lend(runner.device))
      formats = matching_formats(failing, *device);
  } catch (const DeviceFailure&) {
    // The rounded inputs are not the case's, so the kernel may refuse them.
  }
  const auto is_tf32 = [](const auto& match) { return match.first->compute == Compute::tf32; };
  // Only products may take TF32, so where that does not explain it, the digits are float16's.
  const bool fits_tf32 = failing.dtype == DType::float32 && passes_under(failing, Compute::tf32, runner);
  if (!fits_tf32) std::erase_if(formats, is_tf32);
  if (formats.empty())
    return fits_tf32 ? Precision{"TF32: products in it would explain it", Compute::tf32} : Precision();
  const auto [format, evidence] = formats.front();
  const bool explains = format->compute && passes_under(failing, *format->compute, runner);
  return {fmt::format("{}: {}", format->name, evidence), explains ? format->compute : std::nullopt};
}

}  // namespace opvet::explorer
