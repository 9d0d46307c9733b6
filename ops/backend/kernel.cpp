#include "backend/kernel.hpp"

#include <map>
#include <string>

namespace opvet::kernels {
namespace {

std::map<std::string_view, Kernel>& registered_kernels() {
  static std::map<std::string_view, Kernel> kernels;
  return kernels;
}

Type entry_type(DLDataType dtype) {
  if (dtype.code == kDLBfloat) return Type::bfloat16;
  if (dtype.code == kDLFloat && dtype.bits == 16) return Type::float16;
  if (dtype.code == kDLFloat) return dtype.bits == 32 ? Type::float32 : Type::float64;
  if (dtype.code == kDLInt && dtype.bits == 64) return Type::int64;
  if (dtype.code == kDLInt && dtype.bits <= 16) return dtype.bits == 8 ? Type::int8 : Type::int16;
  if (dtype.code == kDLUInt && dtype.bits <= 16) return dtype.bits == 8 ? Type::uint8 : Type::uint16;
  if (dtype.code == OPVET_DL_FLOAT8_E4M3FN) return Type::float8_e4m3fn;
  if (dtype.code == OPVET_DL_FLOAT8_E5M2) return Type::float8_e5m2;
  if (dtype.code == OPVET_DL_FLOAT8_E4M3FNUZ) return Type::float8_e4m3fnuz;
  if (dtype.code == OPVET_DL_FLOAT8_E5M2FNUZ) return Type::float8_e5m2fnuz;
  if (dtype.code == OPVET_DL_FLOAT8_E8M0FNU) return Type::float8_e8m0fnu;
  if (dtype.code == OPVET_DL_FLOAT6_E2M3FN) return Type::float6_e2m3fn;
  if (dtype.code == OPVET_DL_FLOAT6_E3M2FN) return Type::float6_e3m2fn;
  if (dtype.code == OPVET_DL_FLOAT4_E2M1FN) return Type::float4_e2m1fn;
  if (dtype.code == OPVET_DL_BOOL) return Type::boolean;
  throw KernelError("no built-in kernel takes this dtype");
}

View view_of(const DLTensor& tensor) {
  return {tensor.data, entry_type(tensor.dtype), Shape(tensor.shape, tensor.shape + tensor.ndim),
          Shape(tensor.strides, tensor.strides + tensor.ndim)};
}

bool has_entries(const DLTensor* tensor) { return std::count(tensor->shape, tensor->shape + tensor->ndim, 0) == 0; }

OpvetStatus run_registered(OpvetCall* call) {
  if (std::none_of(call->outputs, call->outputs + call->output_count, has_entries)) return OPVET_OK;
  try {
    use_stream(call->stream);
    KernelScope scope;
    registered_kernels().at(call->kernel).run(Call(*call));
    scope.finish_outputs();
    return OPVET_OK;
  } catch (const std::bad_alloc&) {
    return call->fail(call, OPVET_ERROR, "the device ran out of memory");
  } catch (const std::exception& error) {
    return call->fail(call, OPVET_ERROR, error.what());
  }
}

std::vector<OpvetKernel> kernel_table() {
  std::vector<OpvetKernel> table;
  for (const auto& [name, kernel] : registered_kernels()) {
    table.push_back({sizeof(OpvetKernel), kernel.op, run_registered, kernel.dtypes, 0});
  }
  return table;
}

}  // namespace

View Call::input(std::size_t index) const { return view_of(*call_.inputs[index]); }

View Call::output(std::size_t index) const { return view_of(*call_.outputs[index]); }

Shape Call::integers(const char* name) const {
  const OpvetAttr& list = attr(name);
  return {list.integers, list.integers + list.count};
}

const OpvetAttr& Call::attr(const char* name) const {
  const OpvetAttr* found = opvet_attr(&call_, name);
  if (found == nullptr) throw KernelError(std::string("the attribute ") + name + " is missing");
  return *found;
}

RegisterKernels::RegisterKernels(std::initializer_list<Kernel> kernels) {
  for (const Kernel& kernel : kernels) registered_kernels().emplace(kernel.op, kernel);
}

OpvetPlugin make_plugin(const char* description, OpvetMemory memory, const char* (*open)(int)) {
  static const std::vector<OpvetKernel> table = kernel_table();
  return {sizeof(OpvetPlugin), OPVET_PLUGIN_VERSION, description, memory, table.data(), table.size(), open};
}

}  // namespace opvet::kernels
