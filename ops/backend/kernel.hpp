#pragma once

#include <opvet/plugin.h>

#include <initializer_list>
#include <string_view>

#include "backend/memory.hpp"
#include "backend/scalars.hpp"

namespace opvet::kernels {

// The tensors and attributes of one validated call. At least one output has entries.
class Call {
 public:
  explicit Call(const OpvetCall& call) : call_(call) {}

  bool has(std::size_t input) const { return input < call_.input_count && call_.inputs[input] != nullptr; }
  View input(std::size_t index) const;
  View output(std::size_t index = 0) const;

  bool is_null(const char* name) const { return attr(name).kind == OPVET_ATTR_NULL; }
  bool flag(const char* name) const { return attr(name).integer != 0; }
  Index integer(const char* name) const { return attr(name).integer; }
  double real(const char* name) const { return attr(name).real; }
  std::string_view text(const char* name) const { return attr(name).string; }
  Shape integers(const char* name) const;

 private:
  const OpvetAttr& attr(const char* name) const;

  const OpvetCall& call_;
};

inline constexpr std::uint32_t kLinearAlgebraDTypes = OPVET_FLOAT32 | OPVET_FLOAT64;

struct Kernel {
  const char* op;
  void (*run)(const Call&);  // throws KernelError
  std::uint32_t dtypes = 0;  // 0 for all
};

// An op's kernel.cpp registers its kernels by defining one of these.
struct RegisterKernels {
  RegisterKernels(std::initializer_list<Kernel> kernels);
};

// A plugin of all registered kernels.
OpvetPlugin make_plugin(const char* description, OpvetMemory memory, const char* (*open)(int));

// out = formula(x), entry by entry.
template <class Formula>
void map_entries(const Call& call, Formula formula) {
  const View output = call.output();
  const double* x = read(call.input(0));
  double* out = write(output);
  launch(output.count(), [=] OPVET_SHARED(Index i) { out[i] = formula(x[i]); });
}

}  // namespace opvet::kernels
