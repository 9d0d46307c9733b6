#pragma once

#include <algorithm>

#include "spec/case.hpp"

namespace opvet::explorer {

// What tells which variants of a user's case are valid: the ops of its graph, its baseline, or else its kernels.
class Reference {
 public:
  enum class Source : std::uint8_t { ops, traced_baseline, measured_baseline, kernels };

  struct Answer {
    std::optional<std::string> refusal;
    Tensors results;  // float64; empty after a refusal or a crash
  };

  virtual ~Reference() = default;

  virtual Source source() const = 0;
  // Whether a −∞ in this input masks a softmax.
  virtual bool takes_mask(std::size_t input) const = 0;
  // The cases were built, so they hold their inputs.
  virtual Answer answer(const Case& spec) const = 0;
  virtual Answer answer_of_kernel(const Case& spec, std::size_t device) const = 0;
  // As Device::cost; nothing where it refuses the case.
  virtual std::optional<Index> plain_cost(const Case& spec, Index limit) const = 0;
  // The same, or what its trace costs if that is more.
  virtual std::optional<Index> cost(const Case& spec, Index limit) const = 0;
  // Whether it draws random numbers that change its results.
  virtual bool is_random(const Case& spec) const = 0;
  // Whether a baseline that is traced has no trace for this case, as where it takes shapes that its ops rule out.
  virtual bool loses_trace(const Case& spec) const = 0;
  // Whether the kernel of this device is made of PyTorch's ops alone, which check the shapes that they get.
  virtual bool has_traced_kernel(const Case& spec, std::size_t device) const = 0;
  virtual bool has_raising_kernel(const Case& spec) const = 0;
  // The name of a tested device whose kernel raises on the case, or gives results of other shapes than these.
  virtual std::optional<std::string> refusing_kernel(const Case& spec, const Tensors& results) const = 0;

  bool is_baseline() const { return source() == Source::traced_baseline || source() == Source::measured_baseline; }
};

inline Index entries_in(const Tensors& tensors) {
  Index entries = 0;
  for (const Tensor& tensor : tensors) entries += tensor.count();
  return entries;
}

inline bool have_same_bits(const Tensors& a, const Tensors& b) {
  return std::ranges::equal(a, b, [](const Tensor& one, const Tensor& other) {
    return one && other ? one.same_bits(other) : !one && !other;
  });
}

}  // namespace opvet::explorer
